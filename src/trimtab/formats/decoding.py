"""Turn a file's bytes into a snapshot or a plan, or say where and why they are neither."""

import codecs
import json
import re
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from trimtab import limits
from trimtab.errors import InputError
from trimtab.formats.json_repair import repaired
from trimtab.formats.spelling import hint_for_missing
from trimtab.formats.tenant_input import TENANT_FIELDS, well_typed
from trimtab.model import msgspec_errors
from trimtab.model.plan import PLAN_VERSION, Plan
from trimtab.model.snapshot import SNAPSHOT_VERSION, Snapshot

Document = TypeVar("Document", Snapshot, Plan)
_NEWEST = {Snapshot: SNAPSHOT_VERSION, Plan: PLAN_VERSION}
_MAY_BE_DAMAGED = re.compile(rb"NaN|Infinity|\\u[dD][89a-fA-F]")


class _Versioned(msgspec.Struct):
    version: int


def as_utf8(data: bytes) -> bytes:
    if data.startswith((b"\x1f\x8b", b"PK\x03\x04")):
        raise InputError("the file is compressed; unpack it first")
    encoding = json.detect_encoding(data)  # PowerShell's `>` writes UTF-16.
    if encoding.startswith("utf-8"):
        return data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding).encode()
    except UnicodeError:
        raise InputError("not a JSON text file") from None


def decoded(data: bytes, kind: type[Document]) -> Document:
    """Raises InputError."""
    try:
        document = _despite_tenants(data, kind)
    except msgspec.ValidationError as error:
        cause, path = msgspec_errors.in_file(error, kind), msgspec_errors.path_of(error)
        if field := msgspec_errors.missing_field(error):
            with suppress(msgspec.DecodeError, ValueError, RecursionError, LookupError):
                cause += hint_for_missing(data, field, path)
        if kind is Snapshot and not path and msgspec_errors.was_given(error, "array"):
            cause += "; a listing from `openstack` is not enough, so run `trimtab snapshot`"
        raise InputError(f"not a valid {kind.__name__.lower()}: {cause[:500]}") from None
    except msgspec.DecodeError as error:
        raise InputError(msgspec_errors.in_syntax(error, data)) from None
    except UnicodeDecodeError:
        raise InputError(msgspec_errors.NOT_UTF8) from None
    except RecursionError:
        raise InputError(f"the JSON is nested too deeply; the limit is {limits.NESTING}") from None
    _check_version(document.version, _NEWEST[kind])
    for name in kind.__struct_fields__:
        if isinstance(part := getattr(document, name), list) and len(part) > limits.RECORDS:
            raise InputError(f"{name}: there are more than the limit of {limits.RECORDS:,}")
    return document


def _despite_tenants(data: bytes, kind: type[Document]) -> Document:
    try:
        return _typed(data, kind)
    except (msgspec.DecodeError, RecursionError) as error:
        if isinstance(error, msgspec.ValidationError):
            could_help = msgspec_errors.is_out_of_range(error)
        else:
            could_help = isinstance(error, RecursionError) or bool(_MAY_BE_DAMAGED.search(data))
        if kind is Snapshot and could_help:
            with suppress(msgspec.DecodeError, RecursionError):
                return _typed(repaired(data), kind)
        raise


def _typed(data: bytes, kind: type[Document]) -> Document:
    try:
        return msgspec.json.decode(data, type=kind)
    except msgspec.ValidationError as error:
        with suppress(msgspec.ValidationError):  # A newer format may have other types.
            _check_version(msgspec.json.decode(data, type=_Versioned).version, _NEWEST[kind])
        path = msgspec_errors.path_of(error)
        is_tenants = len(path) > 2 and path[0] == "instances" and path[2] in TENANT_FIELDS
        if not is_tenants and not msgspec_errors.was_given(error, "null"):
            raise
    # Slower, so second: null stands for a field's default.
    tree = _without_nulls(msgspec.json.Decoder(float_hook=float).decode(data))
    guests = tree.get("instances") if isinstance(tree, dict) else None
    for guest in guests if isinstance(guests, list) else ():
        if isinstance(guest, dict):
            well_typed(guest)
    return msgspec.convert(tree, kind)


def _check_version(version: int, newest: int) -> None:
    if version > newest:
        raise InputError(
            f"format version {version} is newer than this trimtab reads ({newest}); upgrade trimtab"
        )
    if version < 1:
        raise InputError(f"there is no format version {version}")


def _without_nulls(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _without_nulls(value) for key, value in tree.items() if value is not None}
    if isinstance(tree, list):
        return [_without_nulls(value) for value in tree]
    return tree
