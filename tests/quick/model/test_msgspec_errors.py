"""Whatever is wrong in a body of either API, the message has none of msgspec's own terms."""

import re
from importlib import import_module
from pkgutil import walk_packages

import msgspec
import pytest

from trimtab.cloud.protocol import Refused
from trimtab.errors import InputError
from trimtab.sandbox import nova, web
from trimtab.service import api
from trimtab.service.api import bodies

JARGON = re.compile(
    r"`\$|enum|Invalid value|Expected|Object |regex|RFC3339|[<>]=|got `|; expected|: \[\d"
    r"|`(str|int|float|bool|array|object|null|datetime)\b"
)
ATOMS = [None, True, -1, 2**70, 1.5, "", "it's", "a\x1b\n", "x" * 300, [], {}]
VALUES = [*ATOMS, *([each] for each in ATOMS), *({"\n": each} for each in ATOMS)]
VALUES += [{"key": each} for each in ATOMS]


def records_in(package):
    for found in walk_packages(package.__path__, f"{package.__name__}."):
        for each in vars(import_module(found.name)).values():
            if isinstance(each, msgspec.StructMeta) and each.__module__ == found.name:
                yield each


@pytest.mark.parametrize(("package", "convert"), [(api, bodies.converted), (nova, web.converted)])
def test_no_refusal_has_the_librarys_words(package, convert):
    messages = set()
    for record in records_in(package):
        names = [field.encode_name for field in msgspec.structs.fields(record)]
        for body in (*VALUES, *({name: value} for name in names for value in VALUES)):
            try:
                convert([body], list[record], "body")
            except (InputError, Refused) as error:
                messages.add(str(error))
    assert len(messages) > 100
    assert sorted(filter(JARGON.search, messages)) == []
