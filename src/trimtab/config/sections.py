"""Match the sections and options of trimtab.conf with the records of `Settings`."""

import difflib
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from msgspec import inspect

from trimtab.config.custom_metrics import check_custom_metrics
from trimtab.config.environment import OPTION_VARIABLE
from trimtab.config.ini import Entry, IniFile, where
from trimtab.config.nova_conf import CURRENT_OPTIONS, NOVA_OPTIONS, is_novas, stated_scheduler
from trimtab.config.options import OsloOption
from trimtab.config.oslo_options import OSLO_OPTIONS
from trimtab.config.settings import ACTION_WEIGHTS, NOT_OPTIONS, Settings
from trimtab.config.tenant_terms import SECTION_PREFIX, checked_terms
from trimtab.config.values import bare, is_marked, value_of
from trimtab.config.watcher_conf import watcher_entries
from trimtab.config.windows import with_shared_hours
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

TERMS_OPTIONS = {n: f for n, f in _fields(inspect.type_info(TenantTerms)).items() if n != "name"}
"""The options of each [terms:NAME] section."""

_SECTIONS = {*OPTIONS, *_OPEN, *OSLO_OPTIONS, *(section for section, _ in NOVA_OPTIONS)}


def settings_from(files: Sequence[IniFile], variables: Mapping[str, str]) -> Settings:
    """A later file wins, option by option. `variables` are the environment's, and come last."""
    files = [*files, *_variables_as_files(variables, files)]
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
    fields["oslo_options"] = _oslo_options(entries)
    return Settings(**fields, terms=terms, stated_scheduler=stated_scheduler(entries))


def _variables_as_files(
    variables: Mapping[str, str], files: Sequence[IniFile]
) -> Iterator[IniFile]:
    """A variable for a section that trimtab does not have may be meant for another service."""
    sections = {section.upper(): section for section in _SECTIONS}
    # A variable cannot spell a key such as the host node-1.example.org, but the files do.
    keys = {re.sub(r"\W", "_", e.key).upper(): e.key for file in files for e in file.entries}
    for name in sorted(variables):
        if not (match := OPTION_VARIABLE.fullmatch(name)):
            continue
        if section := sections.get(match[1]):
            key = keys.get(match[2], match[2].lower())
            entry = Entry(Path(name), 0, section, key, variables[name])
            yield IniFile(entry.path, {section: 0}, [entry])
        elif close := difflib.get_close_matches(match[1], sections, 1, cutoff=0.85):
            raise InputError(
                f"the variable {name}: unknown section. Did you mean OS_{close[0]}__{match[2]}?"
            )


def _is_oslos(entry: Entry) -> bool:
    return entry.key in OSLO_OPTIONS.get(entry.section, ())


def _oslo_options(entries: list[Entry]) -> tuple[OsloOption, ...]:
    last = {(entry.section, entry.key): entry for entry in entries if _is_oslos(entry)}
    return tuple(
        OsloOption(entry.section, entry.key, text, entry.place)
        for entry in last.values()
        if (text := entry.text.strip())
    )


def _terms(files: Sequence[IniFile], stated: dict[str, dict[str, Any]]) -> Iterator[TenantTerms]:
    for section in dict.fromkeys(s for file in files for s in file.sections if _is_terms(s)):
        name = section.removeprefix(SECTION_PREFIX)
        own = dict(stated.get(section, {}))
        own["no_moves"] = with_shared_hours(own.get("no_moves", ()))
        try:
            yield checked_terms(TenantTerms(name, **own))
        except ValueError as error:
            raise InputError(f"{_places(files, section)}: [{section}] {error}") from None


def _is_terms(section: str) -> bool:
    return re.fullmatch(rf"{SECTION_PREFIX}[\w.-]{{1,60}}", section) is not None


def _options_of(section: str) -> dict[str, inspect.Field]:
    return TERMS_OPTIONS if _is_terms(section) else OPTIONS.get(section, {})


def _places(files: Sequence[IniFile], section: str) -> str:
    having = (file for file in files if section in file.sections)
    return " and ".join(where(file.path, file.sections[section]) for file in having)


def _checked_entries(file: IniFile) -> list[Entry]:
    for section, line in file.sections.items():
        if section not in _SECTIONS and section != "default" and not _is_terms(section):
            hint = did_you_mean(section, _SECTIONS)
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
        elif is_novas(entry) or _is_oslos(entry):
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
    place = where(entry.path, entry.line)
    if not re.fullmatch(r"[\w.-]{1,60}", entry.key):  # It may be a stray piece of a secret.
        return InputError(f"{place}: expected `option = value`; indent a line that continues one")
    known = (*OPTIONS.items(), *OSLO_OPTIONS.items())
    options = [*CURRENT_OPTIONS, *((s, name) for s, names in known for name in names)]
    if _is_terms(entry.section):
        hint = did_you_mean(entry.key.lower(), TERMS_OPTIONS)
        hint = hint or f" It has {', '.join(TERMS_OPTIONS)}."
    elif homes := [section for section, name in options if name == entry.key]:
        hint = f" It belongs in [{homes[0]}]."
    else:
        hint = did_you_mean(entry.key.lower(), (n for s, n in options if s == entry.section))
    return InputError(f"{place}: unknown option {entry.key!r} in [{entry.section}].{hint}")
