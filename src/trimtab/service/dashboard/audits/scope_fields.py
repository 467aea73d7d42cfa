"""An audit's scope as the fields of a form."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

from werkzeug.datastructures import MultiDict

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.service.api.errors import shown
from trimtab.service.dashboard.cloud.view import CloudView

_MOST_BOXES = 60
# For each field of `Scope`: Watcher's rule, and the key of one of its entries.
_INCLUDE = {"zones": ("availability_zones", "name"), "aggregates": ("host_aggregates", "name")}
_EXCLUDE = {
    "exclude_aggregates": ("host_aggregates", "name"),
    "exclude_hosts": ("compute_nodes", "name"),
    "exclude_instances": ("instances", "uuid"),
    "exclude_projects": ("projects", "uuid"),
    "exclude_metadata": ("instance_metadata", ""),
}


class Picker(NamedTuple):
    """The checkboxes for zones, or for aggregates."""

    boxes: list[tuple[str, int | None, bool]]  # A name, its number of hosts, and if it is chosen.
    is_whole: bool  # If not, the form has a field to type the others in.


def pickers(cloud: CloudView | None, form: MultiDict[str, str]) -> dict[str, Picker]:
    found = {}
    for field in _INCLUDE:
        groups, chosen = cloud.groups[field] if cloud else {}, _values(form, field)
        names = dict.fromkeys([*islice(groups, _MOST_BOXES), *chosen])
        boxes = [(n, len(groups[n]) if n in groups else None, n in chosen) for n in names]
        found[field] = Picker(boxes, bool(cloud) and len(groups) <= _MOST_BOXES)
    return found


def typed_scope(tree: list[Any]) -> Iterator[tuple[str, str]]:
    """The form's fields for a stored scope. Raises InputError."""
    scope = parse_scope(tree)
    for field in _INCLUDE:
        yield from ((field, str(name)) for name in getattr(scope, field))
    for field in _EXCLUDE:
        values = getattr(scope, field)
        yield field, "\n".join("=".join(v) if isinstance(v, tuple) else str(v) for v in values)


def given_scope(form: MultiDict[str, str]) -> list[Any]:
    """As Watcher writes it. Raises InputError."""

    def rules(fields: dict[str, tuple[str, str]]) -> list[Any]:
        return [
            {rule: [{key: value} if key else _pair(value) for value in values]}
            for field, (rule, key) in fields.items()
            if (values := _values(form, field))
        ]

    compute = rules(_INCLUDE) + ([{"exclude": out}] if (out := rules(_EXCLUDE)) else [])
    return [{"compute": compute}] if compute else []


def _values(form: MultiDict[str, str], field: str) -> list[str]:
    lines = (line.strip() for text in form.getlist(field) for line in text.splitlines())
    return list(dict.fromkeys(filter(None, lines)))


def _pair(line: str) -> dict[str, str]:
    key, equals, value = map(str.strip, line.partition("="))
    if not (key and equals):
        raise InputError(f"Metadata to leave out: expected KEY=VALUE, not {shown(line)}.")
    return {key: value}
