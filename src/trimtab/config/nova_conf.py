"""The scheduler's settings under Nova's names, as nova.conf and trimtab.conf both spell them."""

import difflib
import os
import re
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import inspect

from trimtab.config.ini import Entry, read_ini
from trimtab.config.paths import Paths, conf_files
from trimtab.config.settings import FilterName
from trimtab.config.values import bare, value_of
from trimtab.errors import InputError
from trimtab.model.record import Record
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.text import listed

Option = tuple[str, str]  # Section and name.

_MOVED_FROM_DEFAULT = (
    "max_instances_per_host",
    "max_io_ops_per_host",
    "isolated_hosts",
    "isolated_images",
    "restrict_isolated_hosts_to_isolated_images",
    "aggregate_image_properties_isolation_namespace",
    "aggregate_image_properties_isolation_separator",
)
_SAME_NAME = {
    "DEFAULT": ("default_availability_zone",),
    "filter_scheduler": (
        "enabled_filters",
        "weight_classes",
        "image_properties_default_architecture",
        "aggregate_hint_keys",
        *(name for name in SchedulerSettings.__struct_fields__ if name.endswith("_multiplier")),
        *_MOVED_FROM_DEFAULT,
    ),
    "scheduler": (
        "enable_isolated_aggregate_filtering",
        "limit_tenants_to_placement_aggregate",
        "placement_aggregate_required_for_tenants",
        "image_metadata_prefilter",
        "query_placement_for_image_type_support",
        "query_placement_for_routed_network_aggregates",
    ),
    "workarounds": ("skip_hypervisor_version_check_on_lm", "skip_cpu_compare_on_dest"),
    "libvirt": ("cpu_mode", "live_migration_tunnelled", "images_type"),
    "cinder": ("cross_az_attach",),
}

# Each gives the field of `SchedulerSettings` that an option sets.
CURRENT_OPTIONS: dict[Option, str] = {
    **{(section, name): name for section, names in _SAME_NAME.items() for name in names},
    ("metrics", "weight_setting"): "metrics_weight_setting",
}
OLD_OPTIONS: dict[Option, str] = {
    **{("DEFAULT", name): name for name in _MOVED_FROM_DEFAULT},
    ("DEFAULT", "scheduler_default_filters"): "enabled_filters",
    ("DEFAULT", "scheduler_weight_classes"): "weight_classes",
    ("DEFAULT", "ram_weight_multiplier"): "ram_weight_multiplier",
    ("DEFAULT", "libvirt_cpu_mode"): "cpu_mode",
}
NOVA_OPTIONS = CURRENT_OPTIONS | OLD_OPTIONS

# Nova's options that decide no move. They are let through so that whole sections can be pasted.
_CPU_MODES = ("host-model", "host-passthrough", "custom", "none")
_PASTED_ALONG = {
    "filter_scheduler": re.compile(
        r"\w+_weight_(multiplier|setting)|available_filters|host_subset_size|pci_in_placement"
        r"|shuffle_best_same_weighed_hosts|track_instance_changes"
    ),
    "scheduler": re.compile(
        r"discover_hosts_in_cells_interval|driver|max_attempts|max_placement_results|workers"
        r"|periodic_task_interval|query_placement_for_availability_zone"
    ),
    "workarounds": re.compile(
        r"(disable|enable|ensure|handle|libvirt|never|qemu|reserve|unified|wait)_\w+"
        r"|skip_cpu_compare_at_startup|skip_reserve_in_use_ironic_nodes"
    ),
    "metrics": re.compile(r"required|weight_multiplier|weight_of_unavailable"),
}


class NovaConf(NamedTuple):
    """The scheduler's settings that nova.conf states, with warnings about the files."""

    stated: dict[str, Any]  # Fields of `SchedulerSettings`.
    warnings: list[str]


def read_nova_conf(paths: Paths) -> NovaConf:
    """Only the scheduler's options are looked at. Raises InputError."""
    files = conf_files(paths)
    entries = [entry for file in files for entry in read_ini(file).entries]
    stated, warnings = stated_scheduler(entries), _unread_folders(files)
    if not entries:
        verb = "sets" if len(files) == 1 else "set"
        names = listed(file.name for file in files)
        warnings.append(f"{names} {verb} no option, so Nova's defaults apply.")
    if "enabled_filters" not in stated:
        warnings += _unread_filter_lists(entries)
    return NovaConf(stated, warnings + _misspelt(entries))


def stated_scheduler(entries: Iterable[Entry]) -> dict[str, Any]:
    """The fields of `SchedulerSettings` that the entries set."""
    kinds = field_kinds(SchedulerSettings)
    kinds["enabled_filters"] = inspect.type_info(tuple[FilterName, ...])
    return stated_fields(entries, OLD_OPTIONS, CURRENT_OPTIONS, kinds)


def field_kinds(record: type[Record]) -> dict[str, inspect.Type]:
    info = inspect.type_info(record)
    assert isinstance(info, inspect.StructType)
    kinds = {field.name: bare(field.type) for field in info.fields}
    # A file must name one of Nova's modes. A snapshot may hold any word, as an anonymized one does.
    return kinds | {"cpu_mode": inspect.LiteralType(_CPU_MODES)}


def stated_fields(
    entries: Iterable[Entry],
    old: Mapping[Option, str],
    current: Mapping[Option, str],
    kinds: Mapping[str, inspect.Type],
) -> dict[str, Any]:
    """As in Nova, a later file wins. Within a file, today's name beats an old one."""
    chosen: dict[str, Entry] = {}
    for _, of_one_file in groupby(entries, lambda entry: entry.path):
        last = {(entry.section, entry.key): entry for entry in of_one_file}
        for options in (old, current):
            chosen |= {field: last[option] for option, field in options.items() if option in last}
    values = {field: value_of(_literal(entry), kinds[field]) for field, entry in chosen.items()}
    return {field: value for field, value in values.items() if value is not None}


def is_novas(entry: Entry) -> bool:
    if (entry.section, entry.key) in NOVA_OPTIONS:
        return True
    pasted = _PASTED_ALONG.get(entry.section)
    # `enable_isolated_aggregate_filtering` under [workarounds] is a mistake, not a bystander.
    return bool(pasted and pasted.fullmatch(entry.key)) and entry.key not in NOVA_OPTIONS.values()


def _literal(entry: Entry) -> Entry:
    if "$" in entry.text.replace("$$", ""):
        raise InputError(f"{entry.place}: `$` refers to another option; write the value out")
    return entry._replace(text=entry.text.replace("$$", "$"))


def _unread_folders(files: list[Path]) -> list[str]:
    """By default Nova reads nova.conf.d after nova.conf, and those files win."""
    read = {os.path.realpath(file) for file in files}
    return [
        f"{file.name}.d lies beside {file.name}, and not all of its files were read. "
        "If Nova reads that folder, trimtab needs it too."
        for file in files
        if any(os.path.realpath(each) not in read for each in Path(f"{file}.d").glob("[!.]*.conf"))
    ]


def _misspelt(entries: Iterable[Entry]) -> list[str]:
    """Nova passes over these in silence, so its operator may count on what does not hold."""
    homes = {name: section for section, name in CURRENT_OPTIONS if name != "enabled_filters"}
    return [
        f"{entry.path.name}, line {entry.line}: Nova does not read [{entry.section}] {entry.key}. "
        f"Did you mean [{homes[name]}] {name}?"
        for entry in entries
        if entry.section in _PASTED_ALONG and not is_novas(entry)
        for name in difflib.get_close_matches(entry.key.lower(), homes, 1, cutoff=0.9)
    ]


def _unread_filter_lists(entries: Iterable[Entry]) -> list[str]:
    names = ("enabled_filters", "scheduler_default_filters")
    return [
        f"{entry.path.name}, line {entry.line}: Nova does not read [{entry.section}] {entry.key}, "
        "so its default filters apply. Did you mean [filter_scheduler] enabled_filters?"
        for entry in entries
        if difflib.get_close_matches(entry.key.lower(), names, cutoff=0.88)
    ]
