"""JsonFilter."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from trimtab.filters.base import Filter
from trimtab.filters.host_attributes import attribute, facts_behind
from trimtab.filters.request_keys import RELATIONS, decided_by
from trimtab.model.host_state import HostState
from trimtab.model.request import Request

LONGEST_QUERY = 4096  # A tenant writes it, and it runs once for each host.
_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "=": operator.eq,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


class JsonFilter(Filter):
    """The hint `query`, such as `[">=", "$free_ram_mb", 1024]`, must be true of the host."""

    @decided_by(RELATIONS)
    def request_key(self, request: Request) -> tuple[str, ...] | None:
        hint = request.instance.hint("query")
        return tuple(hint) if hint not in ([], [""]) else None

    def host_facts(self, request: Request) -> tuple[str, ...] | None:
        text = "".join(request.instance.hint("query"))
        if len(text) > LONGEST_QUERY:
            return ()
        # An escape could hide a name from this look at the text.
        return None if "\\" in text else facts_behind(re.findall(r'"\$([^".]*)', text))

    def refuses(self, request: Request, host: HostState) -> str | None:
        if (hint := self.request_key(request)) is None:
            return None
        if len(hint) > 1 or len(hint[0]) > LONGEST_QUERY:
            return f"its query hint is not one text of at most {LONGEST_QUERY:,} characters"
        result = evaluate(json.loads(hint[0]), host)
        if any(result) if isinstance(result, list) else result:
            return None
        return f"the host does not satisfy its query, {hint[0][:80]}"


def evaluate(query: Any, host: HostState) -> Any:
    if not query:
        return True
    if not isinstance(query, list):
        raise ValueError("the query is not a list")
    sign, *rest = query
    values = [value for part in rest if (value := _value(part, host)) is not None]
    if sign == "not":
        return [not value for value in values]
    if sign in ("and", "or"):
        return all(values) if sign == "and" else any(values)
    if sign != "in" and sign not in _COMPARISONS:
        raise ValueError(f"{sign!r} is not an operator")
    if len(values) < 2:
        return False
    if sign == "in":
        return values[0] in values[1:]
    # Nova makes every comparison, so one that raises counts even after a false one.
    return not sum(not _COMPARISONS[sign](values[0], other) for other in values[1:])


def _value(part: Any, host: HostState) -> Any:
    if isinstance(part, list):
        return evaluate(part, host)
    if not isinstance(part, str):
        return part
    if not part.startswith("$"):
        return part or None
    name, *path = part[1:].split(".")
    value = attribute(host, name)
    for step in path:
        if value is None:
            break
        if not isinstance(value, Mapping):
            raise ValueError(f"{part} looks inside something that is no dictionary")
        if name == "service" and step not in value:
            raise ValueError(f"no API shows {part}")
        value = value.get(step)
    return value
