"""Read the options of compute hosts, which installers write only to those hosts' own nova.conf."""

import glob
from collections import defaultdict
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from trimtab.config.ini import Entry, read_ini
from trimtab.config.nova_conf import field_kinds, stated_fields
from trimtab.config.paths import conf_files
from trimtab.errors import InputError
from trimtab.model.scheduler_settings import ComputeOptions
from trimtab.text import counted, listed

_HOST = "{host}"
_CURRENT = {
    (section, name): name
    for section, names in {
        "libvirt": (
            "cpu_mode",
            "cpu_models",
            "cpu_model_extra_flags",
            "live_migration_tunnelled",
            "images_type",
        ),
        "compute": ("cpu_shared_set",),
        "workarounds": ("skip_cpu_compare_on_dest",),
    }.items()
    for name in names
}
_OLD = {("libvirt", "cpu_model"): "cpu_models", ("DEFAULT", "vcpu_pin_set"): "cpu_shared_set"}


def read_compute_conf(
    paths: Sequence[Path], hosts: Collection[str]
) -> tuple[tuple[ComputeOptions, ...], list[str]]:
    """The distinct sets of options, each with its hosts, and warnings. Raises InputError."""
    own: defaultdict[str, list[Path]] = defaultdict(list)
    for path in paths:
        found = _by_host(path, hosts) if _HOST in str(path) else dict.fromkeys(hosts, path)
        for host, file in found.items():
            own[host].append(file)
    kinds, entries_in = field_kinds(ComputeOptions), cache(_entries_in)
    alike: defaultdict[ComputeOptions, list[str]] = defaultdict(list)
    for host in sorted(own):
        entries = [entry for path in own[host] for entry in entries_in(path)]
        alike[ComputeOptions(**stated_fields(entries, _OLD, _CURRENT, kinds))].append(host)
    warnings = []
    if missing := sorted(set(hosts) - own.keys()):
        warnings.append(
            f"compute_conf has no file for {counted(len(missing), 'host')}: {listed(missing)}."
        )
    return tuple(replace(each, hosts=tuple(names)) for each, names in alike.items()), warnings


def _entries_in(path: Path) -> list[Entry]:
    entries = (entry for file in conf_files(path) for entry in read_ini(file).entries)
    wanted = _CURRENT | _OLD
    return [entry for entry in entries if (entry.section, entry.key) in wanted]


def _by_host(pattern: Path, hosts: Collection[str]) -> dict[str, Path]:
    """An inventory may name a host with its domain and Nova without, or the other way round."""
    before, _, after = str(pattern).partition(_HOST)
    paths = glob.glob(f"{glob.escape(before)}*{glob.escape(after)}")
    named = {path.removeprefix(before).removesuffix(after): Path(path) for path in paths}
    by_short_name = defaultdict(list)
    for name, path in named.items():
        by_short_name[name.partition(".")[0]].append(path)
    found = {}
    for host in hosts:
        if path_of_host := named.get(host) or named.get(host.partition(".")[0]):
            found[host] = path_of_host
        elif len(by_short_name[host]) == 1:
            found[host] = by_short_name[host][0]
    if hosts and not found:
        raise InputError(f"compute_conf: {pattern} exists for no host, such as {min(hosts)}")
    return found
