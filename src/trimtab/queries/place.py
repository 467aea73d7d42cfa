"""Where new guests would land, or how many still fit."""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.counts import NumInstancesFilter
from trimtab.filters.manager import judge
from trimtab.filters.movability import unverifiable_needs
from trimtab.filters.numa import numa_need
from trimtab.filters.placement import Capacity
from trimtab.model.cluster import HINTS_ABOUT_GUESTS, Cluster
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance, ServerGroup, Snapshot
from trimtab.scheduler.selection import (
    FORCING_HINTS,
    NOWHERE,
    FilterStep,
    Scheduler,
    Shortlist,
    Target,
)
from trimtab.scheduler.weighers import missing_weighers
from trimtab.text import did_you_mean, listed

MOST_GUESTS = 100_000
_MOST_TRIED_ON_A_HOST = 2_000  # Where a filter has to be asked about each one.
_HINT_READERS = {
    "different_host": "DifferentHostFilter",
    "same_host": "SameHostFilter",
    "query": "JsonFilter",
    "build_near_host_ip": "SimpleCIDRAffinityFilter",
    "cidr": "SimpleCIDRAffinityFilter",
}


class Wanted(Struct, frozen=True):
    """The new guests to place: their flavor, their number and what they ask for."""

    flavor: str
    count: int | None = 1  # None is as many as fit.
    zone: str | None = None
    hints: Mapping[str, list[str]] = {}
    project: str | None = None
    image: str | None = None


class Landing(NamedTuple):
    """A host, with the number of new guests that it would take."""

    host: str
    zone: str
    guests: int


class Forecast(NamedTuple):
    """Where the new guests would be placed, and which rules stop more from fitting."""

    wanted: Wanted
    landings: list[Landing]  # In the order of each host's first guest; for `max`, largest first.
    stages: list[FilterStep]  # For the first guest.
    tied: list[str]  # The hosts that Nova might choose for the first guest, if there are several.
    runs_out: dict[str, int]  # How many hosts each rule stops, if no more guests fit.
    warnings: list[str]

    @property
    def placed(self) -> int:
        return sum(landing.guests for landing in self.landings)


def place(snapshot: Snapshot, wanted: Wanted) -> Forecast:
    """Simulate booting the guests, one after another. Raises InputError."""
    scheduler = Scheduler(Cluster(snapshot))
    request = _request(scheduler, wanted)
    target = Target().with_hints(wanted.hints)
    for name in (*target.hosts, *target.ignored):
        scheduler.cluster.find_host(name)
    shortlist = scheduler.shortlist(request, target)
    warnings = _warnings(scheduler, request, wanted)
    tied = [host.name for host in shortlist.winners()]
    counts: Counter[str] = Counter()
    # Even for `max` the weighers place the first, since an affinity group follows it.
    for number in range(wanted.count or 1):
        if not (winners := shortlist.winners()):
            break
        shortlist.admit(_numbered(request.instance, number), winners[0])
        counts[winners[0].name] += 1
    stops = {name: refusals[0].rule for name, refusals in shortlist.stopped_by.items()}
    if wanted.count is None:
        for host in shortlist.hosts:
            if host.name not in stops:
                more, stops[host.name] = _room(shortlist, host)
                counts[host.name] += more
        counts = Counter(dict(counts.most_common()))
    hosts = scheduler.cluster.host_named
    return Forecast(
        wanted,
        [Landing(name, hosts[name].zone, count) for name, count in counts.items()],
        shortlist.stages,
        tied if len(tied) > 1 else [],
        dict(Counter(stops.values()).most_common()) if counts.total() != wanted.count else {},
        warnings,
    )


def _room(shortlist: Shortlist, host: HostState) -> tuple[int, str]:
    """How many more guests the host takes, and the rule that refuses the next."""
    request, capacity = shortlist.request, host.inventories.capacity
    bounds = {
        f"capacity:{name}": int((capacity[name] - host.used.get(name, 0)) // amount)
        for name, amount in request.demand.resources.items()
    }
    for rule in shortlist.dynamic_filters:
        if (limit := rule.guest_limit(host)) is not None:
            bounds[rule.name] = limit - len(host.guests)
    tightest = min(bounds, key=bounds.__getitem__)
    asked = [
        r for r in shortlist.dynamic_filters if not isinstance(r, Capacity | NumInstancesFilter)
    ]
    if asked:
        most = min(bounds[tightest], _MOST_TRIED_ON_A_HOST)
        count, refusals = _tried(shortlist, asked, host, most)
        if refusals or count < bounds[tightest]:
            return count, refusals[0].rule if refusals else f"not counted past {most:,}"
    return bounds[tightest], tightest


def _tried(
    shortlist: Shortlist, rules: list[Filter], host: HostState, most: int
) -> tuple[int, list[Refusal]]:
    request, view = shortlist.request, host.without(())
    if group := request.group:  # Only the members on this host can change its verdict.
        group = replace(group, members=tuple(m for m in group.members if m in host.guests))
    for count in range(most):
        trial = Request(request.instance, request.demand, group, request.source, "cold")
        if refusals := judge(rules, trial, view):
            return count, refusals
        view.add(guest := _numbered(request.instance, -1 - count))
        group = group and replace(group, members=(*group.members, guest.id))
    return most, []


def _numbered(model: Instance, number: int) -> Instance:
    return replace(model, id=f"{model.id} {number}")


def _request(scheduler: Scheduler, wanted: Wanted) -> Request:
    cluster, hints = scheduler.cluster, dict(wanted.hints)
    if wanted.count is not None and not 1 <= wanted.count <= MOST_GUESTS:
        raise InputError(f"the count must be from 1 to {MOST_GUESTS:,}, or max")
    _check_known("flavor", wanted.flavor, sorted(cluster.flavors))
    _check_known("zone", wanted.zone, sorted({host.zone for host in cluster.hosts}))
    _check_known("image", wanted.image, sorted(cluster.images))
    for name in hints.keys() & set(HINTS_ABOUT_GUESTS):
        hints[name] = [cluster.find_instance(each).id for each in hints[name]]
    guest = Instance(
        "a new guest",
        NOWHERE,
        wanted.flavor,
        name="a new guest",
        image=wanted.image,
        project_id=wanted.project,
        pinned_availability_zone=wanted.zone,
        scheduler_hints=dict(hints),
    )
    request = scheduler.boot_request(guest, _group(cluster.snapshot, hints.get("group", [])))
    if not request.demand.resources:
        raise InputError(f"flavor {wanted.flavor!r} asks for no resources, which Nova refuses")
    return request


def _check_known(kind: str, name: str | None, known: list[str]) -> None:
    if name is not None and name not in known:
        hint = did_you_mean(name, known) or f" It has {listed(known) or 'none'}."
        raise InputError(f"the snapshot has no {kind} {name!r}.{hint}")


def _group(snapshot: Snapshot, names: list[str]) -> ServerGroup | None:
    if not names:
        return None
    found = [each for each in snapshot.server_groups if each.id in names or each.name in names]
    if not found:
        _check_known("server group", names[0], [g.name or g.id for g in snapshot.server_groups])
    if len(found) > 1 or len(names) > 1:
        ids = listed(each.id for each in found)
        raise InputError(f"the hint `group` must name one server group; give an id: {ids}")
    return found[0]


def _warnings(scheduler: Scheduler, request: Request, wanted: Wanted) -> list[str]:
    settings, warnings = scheduler.cluster.settings, []
    if wanted.zone and wanted.zone not in scheduler.named_zones:
        zones = {host.zone for host in scheduler.cluster.hosts}
        if len(zones) > 1:
            warnings.append(f"No aggregate names zone {wanted.zone}, so Nova may use any zone.")
    readers = _HINT_READERS | dict.fromkeys(settings.aggregate_hint_keys, "AggregateHintFilter")
    for name in wanted.hints:
        if name in FORCING_HINTS:
            warnings.append(f"A real Nova ignores the hint {name}.")
        elif name != "group" and readers.get(name) not in settings.enabled_filters:
            needs = f": it needs {readers[name]}" if name in readers else ""
            warnings.append(f"No enabled filter that trimtab has reads the hint {name}{needs}.")
    if needs_unknown := unverifiable_needs(scheduler.cluster, request):
        warnings.append(f"It needs {listed(needs_unknown)}, which no API can confirm.")
    if request.demand.needs_numa and not numa_need(scheduler.cluster, request.demand):
        warnings.append("It needs a NUMA fit, which trimtab checks only for moves.")
    if missing := missing_weighers(settings):
        warnings.append(f"trimtab does not weigh with {listed(missing)}.")
    return warnings
