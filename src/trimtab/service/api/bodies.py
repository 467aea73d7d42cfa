"""Read a request's JSON, and a JSON Patch."""

from collections.abc import Collection
from typing import IO, Annotated, Any, Literal

import msgspec
from msgspec import UNSET, Meta, Struct

from trimtab.errors import InputError
from trimtab.limits import REQUEST_BODY_BYTES
from trimtab.model import msgspec_errors
from trimtab.service.api.errors import ApiError, shown
from trimtab.text import did_you_mean

LARGEST_BODY = REQUEST_BODY_BYTES
TOO_LARGE = f"A body may have at most {LARGEST_BODY:,} bytes."
DEEPEST_BODY = 32

# Clients print these to a terminal, so they hold no control characters.
_PRINTABLE = r"^[^\x00-\x08\x0b-\x1f\x7f-\x9f]*$"
Name = Annotated[str, Meta(min_length=1, max_length=63, pattern=_PRINTABLE)]
Line = Annotated[str, Meta(max_length=255, pattern=_PRINTABLE)]


class Body(Struct, forbid_unknown_fields=True, kw_only=True):
    """The JSON body of a request. An unknown field is an error."""


class Operation(Body, kw_only=True):
    """One operation of a JSON Patch."""

    op: Literal["add", "replace", "remove"]
    path: str
    value: Any = UNSET


Patch = list[Operation]


def read_body(stream: IO[bytes], stated_length: int | None, kind: Any) -> Any:
    data = b""
    if (stated_length or 0) <= LARGEST_BODY:
        while len(data) <= LARGEST_BODY and (piece := stream.read(LARGEST_BODY + 1 - len(data))):
            data += piece
    if max(len(data), stated_length or 0) > LARGEST_BODY:
        raise ApiError(413, TOO_LARGE)
    if not data.strip():
        if kind is Any:
            return None
        raise InputError("The request needs a body, in JSON.")
    too_deep = InputError(f"A body may be nested at most {DEEPEST_BODY} deep.")
    try:
        tree = msgspec.json.decode(data)
    except RecursionError:
        raise too_deep from None
    except UnicodeError:
        raise InputError("The body cannot be read: it is not UTF-8.") from None
    except msgspec.DecodeError as error:
        cause = msgspec_errors.in_syntax(error, data)
        raise InputError(f"The body cannot be read: {cause}") from None
    if _is_too_deep(tree):
        raise too_deep
    return converted(tree, kind, "The body")


def converted(value: Any, kind: Any, place: str) -> Any:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        cause = msgspec_errors.in_request(error, kind)
        raise InputError(f"{place} is not valid: {cause[:300]}") from None


def patched(patch: Patch, kind: type[Body], required: Collection[str] = ()) -> dict[str, Any]:
    """The new value of each field that the patch names; None if it is removed."""
    types = {field.name: field.type for field in msgspec.structs.fields(kind)}
    changes = {}
    for operation in patch:
        name = operation.path[1:]
        if not operation.path.startswith("/") or name not in types:
            paths = [f"/{each}" for each in types]
            hint = did_you_mean(operation.path[:80], paths) or f" These can: {', '.join(paths)}."
            raise InputError(f"The path {shown(operation.path)} cannot be changed.{hint}")
        if operation.op != "remove" and operation.value is UNSET:
            raise InputError(f"To {operation.op} /{name}, give a value.")
        value = None if operation.op == "remove" else operation.value
        if value is None and name in required:
            raise InputError(f"/{name} cannot be removed.")
        changes[name] = None if value is None else converted(value, types[name], f"/{name}")
    return changes


def _is_too_deep(tree: Any) -> bool:
    level = [tree]
    for _ in range(DEEPEST_BODY):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return any(isinstance(node, dict | list) for node in level)
