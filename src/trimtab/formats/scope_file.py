"""Read a scope as Watcher writes it, in YAML or JSON, and write one in that form."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from trimtab import limits
from trimtab.errors import InputError
from trimtab.formats.files import read_bytes
from trimtab.model.scope import Scope
from trimtab.text import did_you_mean

# For each rule: the field of `Scope`, and the keys that may name one of its entries.
_INCLUDE = {
    "host_aggregates": ("aggregates", ("id", "name")),
    "availability_zones": ("zones", ("name",)),
}
_EXCLUDE = {
    "host_aggregates": ("exclude_aggregates", ("id", "name")),
    "compute_nodes": ("exclude_hosts", ("name",)),
    "instances": ("exclude_instances", ("uuid",)),
    "projects": ("exclude_projects", ("uuid",)),
    "instance_metadata": ("exclude_metadata", ()),
}
_OTHER_SCOPES = {"storage": "Cinder volumes", "baremetal": "Ironic nodes"}


def read_scopes(paths: Sequence[Path]) -> Scope:
    """What any file excludes is excluded. Raises InputError.

    Two lists of hosts to keep to could mean the hosts in both or in either, so they are refused.
    """
    scopes = {path: read_scope(path) for path in paths}
    including = {
        (frozenset(scope.aggregates), frozenset(scope.zones)): path
        for path, scope in scopes.items()
        if scope.aggregates or scope.zones
    }
    if len(including) > 1:
        first, second, *_ = including.values()
        raise InputError(
            f"--scope: {first} and {second} name different zones or aggregates to keep to. "
            "Name those in one file. The other files may only exclude."
        )
    fields: dict[str, Any] = {
        field: tuple(dict.fromkeys(v for scope in scopes.values() for v in getattr(scope, field)))
        for field in Scope.__struct_fields__
    }
    return Scope(**fields)


def read_scope(path: Path) -> Scope:
    """Raises InputError."""
    import yaml

    data = read_bytes(path, limits.SCOPE_BYTES)
    try:
        text = data.decode(json.detect_encoding(data))
        try:
            tree = json.loads(text, object_pairs_hook=_Pairs)
        except ValueError:
            # Not built into objects: `no` and `010` stay text, and a repeated key is not lost.
            tree = _plain(yaml.compose(text, yaml.BaseLoader), [limits.SCOPE_BYTES])
        return parse_scope(tree)
    except UnicodeError:
        raise InputError(f"{path}: the text is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: the scope is nested too deeply") from None
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if mark else ""
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise InputError(f"{path}: {place}not YAML or JSON: {cause}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def parse_scope(tree: Any) -> Scope:
    """`[{"compute": [rule, ...]}]`, or the bare rules."""
    fields: defaultdict[str, list[Any]] = defaultdict(list)
    for name, value in _rules(tree):
        if name == "exclude":
            for kind, entries in _pairs(value, "exclude"):
                _add(fields, _EXCLUDE, kind, entries)
        else:
            _add(fields, _INCLUDE, name, value, "exclude")
    included = [name for name, (field, _) in _INCLUDE.items() if field in fields]
    if included and not (fields["aggregates"] or fields["zones"]):
        raise InputError(f"{included[0]}: the list is empty, so it matches nothing")
    return Scope(**{field: tuple(values) for field, values in fields.items()})


def watcher_scope(scope: Scope) -> list[Any]:
    """What `parse_scope` reads."""

    def rules(table: dict[str, tuple[str, tuple[str, ...]]]) -> list[dict[str, Any]]:
        return [
            {name: [{keys[-1]: each} if keys else dict([each]) for each in values]}
            for name, (field, keys) in table.items()
            if (values := getattr(scope, field))
        ]

    excluded = rules(_EXCLUDE)
    return [{"compute": rules(_INCLUDE) + ([{"exclude": excluded}] if excluded else [])}]


class _Pairs(list[tuple[str, Any]]):
    """A mapping that keeps its repeated keys."""


def _plain(node: Any, allowance: list[int]) -> Any:
    allowance[0] -= 8  # Aliases can make a short file huge.
    if allowance[0] < 0:
        raise InputError("the scope has too many entries")
    if node is None:
        raise InputError("the file is empty; for the whole cloud, give no scope")
    if node.id == "mapping":
        return _Pairs((str(key.value), _plain(value, allowance)) for key, value in node.value)
    if node.id == "sequence":
        return [_plain(each, allowance) for each in node.value]
    return node.value


def _rules(tree: Any) -> Iterator[tuple[str, Any]]:
    """The rules for compute. Those for what trimtab never touches are passed over."""
    pairs = list(_pairs(tree, "the scope"))
    if pairs and all(name in _OTHER_SCOPES for name, _ in pairs):
        name = pairs[0][0]
        raise InputError(
            f"trimtab does not act on {_OTHER_SCOPES[name]}, so a {name} scope would limit "
            "nothing. Add a compute scope."
        )
    for name, value in pairs:
        if name == "compute":
            yield from _pairs(value, "compute")
        elif name not in _OTHER_SCOPES:
            yield name, value


def _pairs(tree: Any, place: str) -> Iterator[tuple[str, Any]]:
    for entry in tree if type(tree) is list else [tree]:
        if not isinstance(entry, dict | _Pairs):
            raise InputError(f"{place}: expected `- key: value` entries, not {str(entry)[:40]!r}")
        yield from entry.items() if isinstance(entry, dict) else entry


def _add(
    fields: defaultdict[str, list[Any]],
    rules: dict[str, tuple[str, tuple[str, ...]]],
    name: str,
    entries: Any,
    *other_names: str,
) -> None:
    if name not in rules:
        known = [*rules, *other_names]
        hint = did_you_mean(name, known) or f" The rules here are {', '.join(known)}."
        raise InputError(f"unknown rule {name!r}.{hint}")
    field, keys = rules[name]
    values = fields[field]
    for key, value in _pairs(entries, name):
        if keys and key not in keys:
            raise InputError(f"{name}: expected {' or '.join(keys)}, not {key!r}")
        if not isinstance(value, str | int | float):
            raise InputError(f"{name}: {key} must be one value")
        text = value if isinstance(value, str) else json.dumps(value)
        values.append(text if keys else (key, text))
