"""Add to a snapshot what no API shows: the scheduler's settings, cells, storage and capacities."""

from fnmatch import fnmatchcase
from typing import Any

from msgspec.structs import replace

from trimtab.config.custom_metrics import capacities_in
from trimtab.config.paths import Paths
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.model.scheduler_settings import NOVA_DEFAULT_FILTERS, UNSTATED
from trimtab.model.snapshot import Host, Snapshot
from trimtab.model.tenants import Spread
from trimtab.text import did_you_mean

ASSUMED_EXTRA_FILTERS = (
    "SameHostFilter",
    "DifferentHostFilter",
    "AggregateInstanceExtraSpecsFilter",
    "AggregateMultiTenancyIsolation",
    "AggregateImagePropertiesIsolation",
    "AggregateTypeAffinityFilter",
)
# Stored snapshots are known to hold an assumed list by these words, so they must not change.
_ASSUMED_MARK = "The cloud's filters are unknown"
NOVA_CONF_FLAG_ADVICE = "Give --nova-conf"
ASSUMED_FILTERS_WARNING = (
    f"{_ASSUMED_MARK}, so Nova's defaults are assumed, plus {', '.join(ASSUMED_EXTRA_FILTERS)}. "
    f"{NOVA_CONF_FLAG_ADVICE}, or set [filter_scheduler] enabled_filters."
)
_UNNAMED_FILTERS_WARNING = (
    "The snapshot names no filters, so only Nova's defaults are assumed, and those do not read the "
    "aggregates' metadata. Give --nova-conf."
)
_AGGREGATE = "aggregate:"


def configured(
    snapshot: Snapshot, settings: Settings, nova_conf: Paths = None, *, fresh: bool
) -> Snapshot:
    """Lay the settings over a snapshot.

    `fresh` says that the snapshot was just read from a cloud, so it knows no filters.

    `nova_conf` stands in for the files that the settings name. If nothing changes, the result is
    `snapshot` itself. Raises InputError.
    """
    snapshot = _with_promises(snapshot, settings)
    stated, notes = _stated_scheduler(settings, nova_conf or settings.nova_paths)
    if settings.compute_conf:
        from trimtab.config.compute_conf import read_compute_conf  # Imports oslo.config.

        names = [host.name for host in snapshot.hosts]
        stated["compute_hosts"], unread = read_compute_conf(settings.compute_conf, names)
        notes += unread
    scheduler, warnings = snapshot.scheduler, snapshot.warnings
    if "enabled_filters" in stated:
        warnings = [warning for warning in warnings if not warning.startswith(_ASSUMED_MARK)]
        if not fresh and warnings == snapshot.warnings:
            stated["enabled_filters"] = _union(scheduler.enabled_filters, stated["enabled_filters"])
        warnings = [warning for warning in warnings if warning != _UNNAMED_FILTERS_WARNING]
    elif fresh:
        stated["enabled_filters"] = NOVA_DEFAULT_FILTERS + ASSUMED_EXTRA_FILTERS
        notes.append(ASSUMED_FILTERS_WARNING)
    if settings.ignored_filters:
        stated["ignored_filters"] = _union(scheduler.ignored_filters, settings.ignored_filters)
    if stated and "enabled_filters" not in stated:  # The result will no longer show it by itself.
        notes += unnamed_filters_warning(snapshot)
    result = replace(scheduler, **stated)
    if result != scheduler or (stated and scheduler is UNSTATED):
        scheduler = result
    warnings = warnings + [note for note in notes if note not in warnings]
    hosts = _with_capacities(replace(snapshot, hosts=_placed(snapshot, settings)), settings)
    is_same = scheduler is snapshot.scheduler and hosts is snapshot.hosts
    if is_same and warnings == snapshot.warnings:
        return snapshot
    return replace(snapshot, scheduler=scheduler, warnings=warnings, hosts=hosts)


def unnamed_filters_warning(snapshot: Snapshot) -> list[str]:
    """One, if it says nothing of the scheduler and has metadata that other filters would read."""
    keys = {key for aggregate in snapshot.aggregates for key in aggregate.metadata}
    matters = snapshot.scheduler is UNSTATED and keys - {"availability_zone"}
    return [_UNNAMED_FILTERS_WARNING] if matters else []


def has_assumed_filters(snapshot: Snapshot) -> bool:
    return any(warning.startswith(_ASSUMED_MARK) for warning in snapshot.warnings)


def carried_over(
    snapshot: Snapshot, previous: Snapshot, settings: Settings, nova_conf: Paths = None
) -> Snapshot:
    """For a refresh: what was once laid over the cloud stays, unless it is stated anew."""
    stated_anew = bool(
        nova_conf or settings.nova_paths or "enabled_filters" in settings.stated_scheduler
    )
    scheduler, warnings = previous.scheduler, snapshot.warnings
    if stated_anew:
        scheduler = replace(
            snapshot.scheduler,
            ignored_filters=scheduler.ignored_filters,
            compute_hosts=scheduler.compute_hosts,
        )
    else:
        warnings = warnings + [each for each in previous.warnings if each.startswith(_ASSUMED_MARK)]
    was = {host.name: host for host in previous.hosts}
    hosts = [
        replace(
            host,
            cell=None if settings.cells else was[host.name].cell,
            storage_domain=None if settings.storage_domains else was[host.name].storage_domain,
        )
        if host.name in was
        else host
        for host in snapshot.hosts
    ]
    kept = replace(snapshot, scheduler=scheduler, warnings=warnings, hosts=hosts)
    kept = replace(kept, spread=previous.spread, terms=previous.terms)
    return configured(kept, settings, nova_conf, fresh=stated_anew)


def _with_promises(snapshot: Snapshot, settings: Settings) -> Snapshot:
    """What the settings promise to tenants replaces what the snapshot has."""
    if domain := settings.spread.domain:
        snapshot = replace(snapshot, spread=Spread(domain, settings.spread.projects))
    return replace(snapshot, terms=settings.terms) if settings.terms else snapshot


def _union(first: tuple[str, ...], second: tuple[str, ...]) -> tuple[str, ...]:
    return first + tuple(name for name in second if name not in first)


def _stated_scheduler(settings: Settings, nova_conf: Paths) -> tuple[dict[str, Any], list[str]]:
    own = settings.stated_scheduler
    if not nova_conf:
        return dict(own), []
    from trimtab.config.nova_conf import read_nova_conf  # Imports oslo.config.

    novas, warnings = read_nova_conf(nova_conf)
    stated = {"enabled_filters": NOVA_DEFAULT_FILTERS, **novas, **own}
    if "enabled_filters" in novas:  # The cloud's own filters always hold.
        stated["enabled_filters"] = _union(novas["enabled_filters"], stated["enabled_filters"])
    return stated, warnings


def _placed(snapshot: Snapshot, settings: Settings) -> list[Host]:
    if not settings.cells and not settings.storage_domains:
        return snapshot.hosts
    cells = _owners(snapshot, "cells", settings.cells)
    domains = _owners(snapshot, "storage_domains", settings.storage_domains)
    hosts = [
        replace(
            host,
            cell=cells.get(host.name, host.cell),
            storage_domain=domains.get(host.name, host.storage_domain),
        )
        for host in snapshot.hosts
    ]
    return snapshot.hosts if hosts == snapshot.hosts else hosts


def _with_capacities(snapshot: Snapshot, settings: Settings) -> list[Host]:
    """For one metric, a later entry wins, and what the snapshot has stated is dropped."""
    if not (stated := settings.metric_capacities):
        return snapshot.hosts
    found = {
        host.name: {k: v for k, v in (host.capacities or {}).items() if k not in stated}
        for host in snapshot.hosts
    }
    for name, text in stated.items():
        for capacity, pattern in capacities_in(name, text):
            hosts = _owners(snapshot, "metric_capacities", {name: (pattern,)}) if pattern else found
            for host in found.keys() & hosts:
                found[host][name] = capacity
    return [replace(host, capacities=found[host.name] or None) for host in snapshot.hosts]


def _owners(snapshot: Snapshot, section: str, sets: dict[str, tuple[str, ...]]) -> dict[str, str]:
    """The name of the set that each listed host is in."""
    hosts = {host.name for host in snapshot.hosts}.union(snapshot.unread_hosts)
    aggregates = {_AGGREGATE + each.name: each.hosts for each in snapshot.aggregates}
    owners: dict[str, str] = {}
    for name, patterns in sets.items():
        if not patterns:
            raise InputError(f"[{section}] {name}: lists no host")
        for pattern in patterns:
            matched = _matching(pattern, hosts, aggregates)
            if not matched:
                hint = did_you_mean(pattern, {*hosts, *aggregates} - {pattern})
                if _AGGREGATE + pattern in aggregates:
                    hint = f" Did you mean {_AGGREGATE + pattern!r}?"
                raise InputError(f"[{section}] {name}: {pattern!r} matches no host.{hint}")
            for host in sorted(matched):
                if owners.setdefault(host, name) != name:
                    raise InputError(
                        f"[{section}]: host {host} is in both {owners[host]} and {name}"
                    )
    return owners


def _matching(pattern: str, hosts: set[str], aggregates: dict[str, tuple[str, ...]]) -> set[str]:
    if pattern in hosts:
        return {pattern}
    if not pattern.startswith(_AGGREGATE):
        return {host for host in hosts if fnmatchcase(host, pattern)}
    names = (
        [pattern]
        if pattern in aggregates
        else [name for name in aggregates if fnmatchcase(name, pattern)]
    )
    return hosts & {host for name in names for host in aggregates[name]}
