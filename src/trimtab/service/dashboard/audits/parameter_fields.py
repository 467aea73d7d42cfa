"""A form's fields for any strategy's parameters, from their types alone."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec import inspect
from werkzeug.datastructures import MultiDict

from trimtab.errors import InputError
from trimtab.service.api.errors import shown
from trimtab.strategies.parameters import Parameters, describe

Kind = Literal["flag", "choice", "number", "text", "list", "table", "json"]
_SEQUENCES = (inspect.VarTupleType, inspect.ListType, inspect.SetType, inspect.FrozenSetType)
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
    choices: tuple[str, ...]  # For a table, its keys.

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
        form, choices = _kind(real, is_nullable or field.required)
        factory = field.default_factory
        default = field.default if factory is msgspec.NODEFAULT else factory()
        text = (
            "" if field.required or default is None else _text(form, msgspec.to_builtins(default))
        )
        is_common = field.name in Parameters.__struct_fields__
        found.append(
            Field(name, form, description, text, field.required, is_common, is_nullable, choices)
        )
    return found


def typed_parameters(fields: list[Field], values: Mapping[str, Any]) -> dict[str, str]:
    """What to put in the form for these values. A default is left empty."""
    typed = {}
    for field in (each for each in fields if each.name in values):
        value = values[field.name]
        if field.kind == "table" and value:
            typed |= {f"{field.key}.{key}": _text("text", each) for key, each in value.items()}
        elif value is None:
            typed[field.key] = "null" if field.default else ""
        elif (text := _text(field.kind, value)) != field.default:
            typed[field.key] = text
    return typed


def given_parameters(fields: list[Field], form: MultiDict[str, str]) -> dict[str, Any]:
    """The values that differ from the defaults. The strategy checks them. Raises InputError."""
    given: dict[str, Any] = _from_lines(form.get("parameters", ""))
    for field in fields:
        # A checkbox comes after a hidden field that says `false`.
        text = (form.getlist(field.key) or [""])[-1].strip()
        if field.kind == "table":
            cells = {key: form.get(f"{field.key}.{key}", "").strip() for key in field.choices}
            if filled := {key: cell for key, cell in cells.items() if cell}:
                given[field.name] = filled
        elif text == "null" and field.is_nullable:
            given[field.name] = None
        elif field.kind == "list" and text and not text.startswith("["):
            given[field.name] = [word.strip() for word in text.split(",") if word.strip()]
        elif text and text != field.default:
            given[field.name] = text
    return given


def _options(kind: inspect.Type) -> list[inspect.Type]:
    """The types that a value may have, without their annotations."""
    if isinstance(kind, inspect.Metadata):
        return _options(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [option for each in kind.types for option in _options(each)]
    return [kind]


def _kind(options: list[inspect.Type], may_be_empty: bool) -> tuple[Kind, tuple[str, ...]]:
    def are(types: Any, among: list[inspect.Type] = options) -> bool:
        return all(isinstance(each, types) for each in among)

    if are(inspect.BoolType):
        return ("choice", ("true", "false")) if may_be_empty else ("flag", ())
    if choices := _choices(options):
        return "choice", choices
    if are(_NUMBERS):
        return "number", ()
    if are(inspect.StrType):
        return "text", ()
    match [each for each in options if not isinstance(each, inspect.StrType)]:
        case [inspect.DictType(key_type=key, value_type=value)] if are(_NUMBERS, _options(value)):
            if keys := _choices(_options(key)):
                return "table", keys
        case [only] if isinstance(only, _SEQUENCES):
            if are((inspect.StrType, inspect.LiteralType, *_NUMBERS), _options(only.item_type)):
                return "list", ()
    return "json", ()


def _choices(options: list[inspect.Type]) -> tuple[str, ...]:
    match options:
        case [inspect.LiteralType(values=values)]:
            return tuple(_text("text", value) for value in values)
        case [inspect.EnumType(cls=members)]:
            return tuple(_text("text", member.value) for member in members)
    return ()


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
