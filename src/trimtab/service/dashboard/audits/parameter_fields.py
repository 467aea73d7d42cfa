"""A form's fields for any strategy's parameters, from their types alone."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import inspect
from werkzeug.datastructures import MultiDict

from trimtab.errors import InputError
from trimtab.model import msgspec_errors
from trimtab.service.api.errors import shown
from trimtab.strategies.parameters import Parameters, describe

Kind = Literal["flag", "choice", "number", "text", "list", "table", "json"]
_SEQUENCES = (inspect.VarTupleType, inspect.ListType, inspect.SetType, inspect.FrozenSetType)
_CLOSED = (inspect.LiteralType, inspect.EnumType)
_NUMBERS = (inspect.IntType, inspect.FloatType)


class Field(NamedTuple):
    """One parameter in a form. An empty field stands for its default."""

    name: str
    kind: Kind
    description: str
    default: str  # As it would be typed. Empty if there is none, or if it is empty.
    is_required: bool
    is_common: bool  # Every strategy has it.
    is_nullable: bool
    choices: tuple[str, ...]  # For a table, its keys. For a text, suggestions.
    is_open: bool  # A table takes other keys too.

    @property
    def key(self) -> str:
        """Its name in the form. Each entry of a table adds a dot and its own key."""
        return f"p.{self.name}"


@cache
def fields_of(kind: type[Parameters]) -> list[Field]:
    """A strategy's own first, then those that all have."""
    record = inspect.type_info(kind)
    assert isinstance(record, inspect.StructType)
    typed = {field.encode_name: field for field in record.fields}
    found = []
    for name, _, description in describe(kind):
        field, options = typed[name], _options(typed[name].type)
        real = [each for each in options if not isinstance(each, inspect.NoneType)]
        is_nullable = len(real) < len(options)
        form, choices, is_open = _kind(real, is_nullable or field.required)
        factory = field.default_factory
        default = field.default if factory is msgspec.NODEFAULT else factory()
        default = None if field.required else msgspec.to_builtins(default)
        if form == "table":
            choices = choices or tuple(default or ())
        text = "" if default is None else _text(form, default)
        flags = field.required, field.name in Parameters.__struct_fields__, is_nullable
        found.append(Field(name, form, description, text, *flags, choices, is_open))
    return found


def typed_parameters(fields: list[Field], values: Mapping[str, Any]) -> dict[str, str]:
    """What to put in the form for these values. A default is left empty."""
    typed: dict[str, str] = {}
    for field in (each for each in fields if each.name in values):
        value = values[field.name]
        if (text := "" if value is None else _text(field.kind, value)) == field.default:
            continue
        if field.kind == "table" and value:
            own = {key: each for key, each in value.items() if key in field.choices}
            typed |= {f"{field.key}.{key}": _text("text", each) for key, each in own.items()}
            typed[field.key] = _text("json", {k: v for k, v in value.items() if k not in own})
        else:  # An empty field would stand for the default.
            typed[field.key] = text or msgspec.json.encode(value).decode()
    return typed


def given_parameters(fields: list[Field], form: MultiDict[str, str]) -> dict[str, Any]:
    """The values that differ from the defaults. The strategy checks them. Raises InputError."""
    given: dict[str, Any] = _from_lines(form.get("parameters", ""))
    for field in fields:
        # A checkbox comes after a hidden field that says `false`.
        text = (form.getlist(field.key) or [""])[-1].strip()
        value: Any = text
        if text == "null" and field.is_nullable:
            value = None
        elif field.kind in ("list", "table", "json") and text.startswith(("[", "{")):
            value = _from_json(field, text)
        elif field.kind == "list":
            value = [word.strip() for word in text.split(",") if word.strip()]
        if cells := _cells(field, form):
            if text and not isinstance(value, dict):
                raise InputError(f'parameter {field.name}: expected JSON such as {{"name": 50}}')
            given[field.name] = cells | (value or {})
        elif text and text != field.default:
            given[field.name] = value
    return given


def _cells(field: Field, form: MultiDict[str, str]) -> dict[str, str]:
    keys = field.choices if field.kind == "table" else ()
    return {key: cell for key in keys if (cell := form.get(f"{field.key}.{key}", "").strip())}


def _from_json(field: Field, text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        cause = msgspec_errors.in_syntax(error, text.encode(errors="replace"))
        raise InputError(f"parameter {field.name}: {cause}") from None


def _options(kind: inspect.Type) -> list[inspect.Type]:
    """The types that a value may have, without their annotations."""
    if isinstance(kind, inspect.Metadata):
        return _options(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [option for each in kind.types for option in _options(each)]
    return [kind]


def _kind(options: list[inspect.Type], may_be_empty: bool) -> tuple[Kind, tuple[str, ...], bool]:
    """The kind of field, its choices, and whether it takes others too."""
    if _are(options, inspect.BoolType):
        return ("choice", ("true", "false"), False) if may_be_empty else ("flag", (), False)
    if _are(options, _CLOSED):
        return "choice", _choices(options), False
    if _are(options, _NUMBERS):
        return "number", (), True
    if _are(options, (inspect.StrType, *_CLOSED)):
        return "text", _choices(options), True
    match [each for each in options if not isinstance(each, inspect.StrType)]:
        case [inspect.DictType(key_type=key, value_type=value)] if _are(_options(value), _NUMBERS):
            return "table", _choices(_options(key)), not _are(_options(key), _CLOSED)
        case [only] if isinstance(only, _SEQUENCES):
            if _are(_options(only.item_type), (inspect.StrType, *_CLOSED, *_NUMBERS)):
                return "list", (), True
    return "json", (), True


def _are(options: list[inspect.Type], types: Any) -> bool:
    return all(isinstance(each, types) for each in options)


def _choices(options: list[inspect.Type]) -> tuple[str, ...]:
    values: list[Any] = []
    for each in options:
        if isinstance(each, inspect.LiteralType):
            values += each.values
        elif isinstance(each, inspect.EnumType):
            values += (member.value for member in each.cls)
    return tuple(_text("text", value) for value in values)


def _text(kind: Kind, value: Any) -> str:
    if isinstance(value, str):
        return value
    if value in ([], (), {}):
        return ""
    if kind == "list" and not any("," in str(each) for each in value):
        return ", ".join(_text("text", each) for each in value)
    text = msgspec.json.encode(value).decode()
    return text.removesuffix(".0") if isinstance(value, float) else text


def _from_lines(text: str) -> dict[str, str]:
    """The field `parameters`, in which a script may send NAME=VALUE lines."""
    found: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, equals, value = map(str.strip, line.partition("="))
        if line.strip() and not (name and equals):
            raise InputError(f"Line {number}: expected NAME=VALUE, not {shown(line)}.")
        if name and found.setdefault(name, value) != value:
            raise InputError(f"Line {number}: {shown(name)} is given twice.")
    return found
