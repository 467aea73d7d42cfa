"""Answer a capacity question about a snapshot."""

from collections.abc import Sequence

from msgspec.structs import replace

from trimtab.audit.pipeline import Auditor
from trimtab.audit.warnings import snapshot_warnings
from trimtab.capacity.figures import CloudCapacity, FlavorCapacity, Gain, GroupCapacity, Question
from trimtab.capacity.flavors import FlavorCounter, flavor_requests
from trimtab.capacity.groups import Group, check_names, host_groups
from trimtab.capacity.history import Day, allocations
from trimtab.capacity.host_failures import HostFailures
from trimtab.capacity.room_table import SHARED_DISK, FlavorRoom, RoomTable
from trimtab.capacity.trend import Trends
from trimtab.capacity.what_if import Stranded, with_hosts_like, without_hosts
from trimtab.errors import InputError
from trimtab.filters.movability import unverifiable_needs
from trimtab.model.cluster import Cluster
from trimtab.model.host_selector import select_hosts
from trimtab.model.request import Request
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.scheduler.room import Wanted, new_request
from trimtab.search.budget import Budget
from trimtab.text import Progress, counted, listed, no_progress

MOST_PLANS = 100
_EVERYTHING = Question()


def day_figures(snapshot: Snapshot, question: Question = _EVERYTHING) -> Day | None:
    """None if the snapshot has no date, or lacks the hosts of a cell. Raises InputError."""
    if snapshot.taken_at is None or snapshot.unread_hosts:
        return None
    cluster = Cluster(snapshot)
    groups = host_groups(cluster, question.zones, question.aggregates)
    return Day(snapshot.taken_at, allocations(cluster, groups))


def cloud_capacity(
    snapshot: Snapshot,
    question: Question = _EVERYTHING,
    history: Sequence[Day] = (),
    progress: Progress = no_progress,
) -> CloudCapacity:
    """`history` is for the trend, and includes the snapshot's own day. Raises InputError."""
    warnings, stranded = snapshot_warnings(snapshot), list[Stranded]()
    gone = tuple(select_hosts(snapshot, question.without)) if question.without else ()
    if dead := _down_with_guests(snapshot, gone):
        warnings.insert(0, _about_down_hosts(dead, are_restarted=bool(gone)))
        gone = gone and (*gone, *dead)
    if question.like:
        snapshot = with_hosts_like(snapshot, question.like, question.add)
    if gone:
        progress(f"restarting the guests of {counted(len(gone), 'host')}")
        snapshot, stranded = without_hosts(snapshot, gone)
    cluster = Cluster(snapshot)
    check_names(cluster, question.zones, question.aggregates)
    groups, table = host_groups(cluster, question.zones, question.aggregates), RoomTable(cluster)
    requests = flavor_requests(table.scheduler, question)
    progress("trying the failure of each host")
    failures = HostFailures(cluster, table)
    counter = FlavorCounter(table, failures, groups)
    rows: list[list[FlavorCapacity]] = [[] for _ in groups]
    for request in requests:
        progress(f"counting flavor {request.flavor.name}")
        for own, row in zip(rows, counter.count(request), strict=True):
            own.extend([row] if row else [])
    if question.max_migrations:
        rows = _with_plans(snapshot, question, groups, rows, progress)
    trends = Trends(history)
    found = [
        GroupCapacity(
            group.kind,
            group.name,
            len(group.hosts),
            sum(host.record.in_service for host in group.hosts),
            int(failures.exposed[table.mask(group.hosts)].sum()),
            now.used,
            now.free,
            trends.of(now, snapshot.taken_at),
            sorted(flavors, key=lambda row: bool(row.refused)),
        )
        for group, now, flavors in zip(groups, allocations(cluster, groups), rows, strict=True)
    ]
    warnings = _warnings(cluster, requests, rows) + warnings
    asked = replace(question, without=gone)
    return CloudCapacity(snapshot.taken_at, snapshot.cloud, asked, stranded, found, warnings)


def _down_with_guests(snapshot: Snapshot, but: Sequence[str]) -> list[str]:
    occupied = {guest.host for guest in snapshot.instances}.difference(but)
    return [host.name for host in snapshot.hosts if host.state == "down" and host.name in occupied]


def _about_down_hosts(names: list[str], *, are_restarted: bool) -> str:
    fact = f"Some guests are on hosts that are down already: {listed(names, 3)}."
    if are_restarted:
        return f"{fact} They need room too, so those hosts count as lost."
    return f'{fact} "With failover" keeps room for them to restart, but "fit" does not.'


def _with_plans(
    snapshot: Snapshot,
    question: Question,
    groups: list[Group],
    rows: list[list[FlavorCapacity]],
    progress: Progress,
) -> list[list[FlavorCapacity]]:
    if (count := sum(not row.refused for own in rows for row in own)) > MOST_PLANS:
        raise InputError(
            f"--max-migrations would make {count:,} plans, and the limit is {MOST_PLANS}. "
            "Choose fewer with --flavor, --zone or --aggregate."
        )

    def planned(group: Group, row: FlavorCapacity) -> FlavorCapacity:
        progress(f"defragmenting {group.name or 'the cloud'} for {row.flavor}")
        given = {"project": row.project, "image": question.image}
        scope = {"zone": Scope(zones=(group.name,)), "pool": Scope(aggregates=(group.name,))}
        parameters = given | {"flavor": [row.flavor], "max_migrations": question.max_migrations}
        auditor = Auditor(snapshot, "defragment", parameters, scope.get(group.kind), ())
        plan, _ = auditor.audit(Budget(advises=False))
        wanted = Wanted(row.flavor, project=row.project, image=question.image)
        table = RoomTable(auditor.cluster)  # The audit leaves the plan's moves in it.
        room = FlavorRoom(table, new_request(table.scheduler, wanted))
        more = max(room.fit(table.mask(group.hosts)) - row.fit, 0)
        return replace(row, defragmented=Gain(more, len(plan.moves) if more else 0))

    return [
        [row if row.refused else planned(group, row) for row in own]
        for group, own in zip(groups, rows, strict=True)
    ]


def _warnings(
    cluster: Cluster, requests: list[Request], rows: list[list[FlavorCapacity]]
) -> list[str]:
    warnings = []
    if doubtful := [
        request.flavor.name
        for request in requests
        if request.demand.needs_numa or unverifiable_needs(cluster, request)
    ]:
        warnings.append(
            f"The count may be too high for {counted(len(doubtful), 'flavor')} "
            f"({listed(doubtful, 3)}). "
            "It does not check NUMA nodes or devices."
        )
    if any(SHARED_DISK in row.runs_out for own in rows for row in own):
        warnings.append(
            "A shared disk store runs out before its hosts do. Nova counts the whole store for "
            "each host, so it would boot more guests than the store can hold."
        )
    return warnings
