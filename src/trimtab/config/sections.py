"""Match the sections and options of trimtab.conf with the records of `Settings`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import inspect

from trimtab.config.custom_metrics import check_custom_metrics
from trimtab.config.ini import Entry, IniFile
from trimtab.config.nova_conf import CURRENT_OPTIONS, NOVA_OPTIONS, is_novas, stated_scheduler
from trimtab.config.settings import ACTION_WEIGHTS, NOT_OPTIONS, Settings
from trimtab.config.tenant_terms import SECTION_PREFIX, checked_terms
from trimtab.config.values import bare, is_marked, value_of
from trimtab.config.watcher_conf import watcher_entries
from trimtab.errors import InputError
from trimtab.model.tenants import TenantTerms
from trimtab.text import did_you_mean


def _fields(record: inspect.Type) -> dict[str, inspect.Field]:
    assert isinstance(record, inspect.StructType)
    return {field.encode_name: field for field in record.fields}


_TOP = _fields(inspect.type_info(Settings))
_RECORDS = {name: f for name, f in _TOP.items() if isinstance(bare(f.type), inspect.StructType)}
_OPEN = {name: f for name, f in _TOP.items() if is_marked(f.type, "open_section")}

OPTIONS: dict[str, dict[str, inspect.Field]] = {
    "DEFAULT": {
        name: field for name, field in _TOP.items() if name not in {*_RECORDS, *_OPEN, *NOT_OPTIONS}
    },
    **{name: _fields(bare(field.type)) for name, field in _RECORDS.items()},
}
"""trimtab's own options, by section and name."""

_TERMS = {name: f for name, f in _fields(inspect.type_info(TenantTerms)).items() if name != "name"}


def settings_from(files: Sequence[IniFile]) -> Settings:
    """A later file wins, option by option."""
    entries = [entry for file in files for entry in _checked_entries(file)]
    stated = _stated(entries)
    if watcher_conf := stated.get("DEFAULT", {}).get("watcher_conf"):
        stated = _over(_known_actions_only(_stated(watcher_entries(watcher_conf))), stated)
    fields = stated.get("DEFAULT", {})
    for section, field in (_RECORDS | _OPEN).items():
        if section in stated:
            record = bare(field.type)
            build = record.cls if isinstance(record, inspect.StructType) else dict
            try:
                fields[field.name] = build(**stated[section])
            except ValueError as error:
                place = _places(files, section) or watcher_conf
                raise InputError(f"{place}: [{section}] {error}") from None
    check_custom_metrics(stated.get("metric_queries", {}), stated.get("metric_capacities", {}))
    terms = tuple(_terms(files, stated))
    return Settings(**fields, terms=terms, stated_scheduler=stated_scheduler(entries))


def _terms(files: Sequence[IniFile], stated: dict[str, dict[str, Any]]) -> Iterator[TenantTerms]:
    for section in dict.fromkeys(s for file in files for s in file.sections if _is_terms(s)):
        name = section.removeprefix(SECTION_PREFIX)
        try:
            yield checked_terms(TenantTerms(name, **stated.get(section, {})))
        except ValueError as error:
            raise InputError(f"{_places(files, section)}: [{section}] {error}") from None


def _is_terms(section: str) -> bool:
    return re.fullmatch(rf"{SECTION_PREFIX}[\w.-]{{1,60}}", section) is not None


def _options_of(section: str) -> dict[str, inspect.Field]:
    return _TERMS if _is_terms(section) else OPTIONS.get(section, {})


def _places(files: Sequence[IniFile], section: str) -> str:
    having = (file for file in files if section in file.sections)
    return " and ".join(f"{file.path}, line {file.sections[section]}" for file in having)


def _checked_entries(file: IniFile) -> list[Entry]:
    known = {*OPTIONS, *_OPEN, *(section for section, _ in NOVA_OPTIONS)}
    for section, line in file.sections.items():
        if section not in known and section != "default" and not _is_terms(section):
            hint = did_you_mean(section, known)
            if "term" in section:
                hint = f" Tenants' terms need a name of one word, as in [{SECTION_PREFIX}gold]."
            raise InputError(f"{file.path}, line {line}: unknown section [{section}].{hint}")
    return [e._replace(section="DEFAULT") if e.section == "default" else e for e in file.entries]


def _known_actions_only(watchers: dict[str, dict[str, Any]]) -> dict[str, dict[str, Any]]:
    """Watcher's planner also lists actions that trimtab does not have."""
    applier = {
        option: {action: value for action, value in values.items() if action in ACTION_WEIGHTS}
        for option, values in watchers.get("applier", {}).items()
    }
    return watchers | {"applier": applier}


def _over(watchers: dict[str, Any], own: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """A login is taken whole from one file, so that no password goes to the other's Keystone."""
    kept = {name: options for name, options in watchers.items() if name not in _OPEN.keys() & own}
    return {name: kept.get(name, {}) | own.get(name, {}) for name in {*kept, *own}}


def _stated(entries: list[Entry]) -> dict[str, dict[str, Any]]:
    stated: dict[str, dict[str, Any]] = {}
    first: dict[tuple[Path, str, str], Entry] = {}
    for entry in entries:
        if entry.section in _OPEN:
            mapping = bare(_OPEN[entry.section].type)
            assert isinstance(mapping, inspect.DictType)
            name, kind = entry.key, mapping.value_type
        elif field := _options_of(entry.section).get(entry.key):
            name, kind = field.name, field.type
        elif is_novas(entry):
            continue
        else:
            raise _unknown_option(entry)
        earlier = first.setdefault((entry.path, entry.section, entry.key), entry)
        if earlier.text != entry.text:
            raise InputError(f"{entry.place}: already set on line {earlier.line}; keep one")
        if (value := value_of(entry, kind)) is not None:
            stated.setdefault(entry.section, {})[name] = value
        else:  # An empty value asks for the default, whatever an earlier file says.
            stated.get(entry.section, {}).pop(name, None)
    return {section: options for section, options in stated.items() if options}


def _unknown_option(entry: Entry) -> InputError:
    place = f"{entry.path}, line {entry.line}"
    if not re.fullmatch(r"[\w.-]{1,60}", entry.key):  # It may be a stray piece of a secret.
        return InputError(f"{place}: expected `option = value`; indent a line that continues one")
    options = [*CURRENT_OPTIONS, *((s, name) for s, names in OPTIONS.items() for name in names)]
    if _is_terms(entry.section):
        hint = did_you_mean(entry.key.lower(), _TERMS) or f" It has {', '.join(_TERMS)}."
    elif homes := [section for section, name in options if name == entry.key]:
        hint = f" It belongs in [{homes[0]}]."
    else:
        hint = did_you_mean(entry.key.lower(), (n for s, n in options if s == entry.section))
    return InputError(f"{place}: unknown option {entry.key!r} in [{entry.section}].{hint}")
