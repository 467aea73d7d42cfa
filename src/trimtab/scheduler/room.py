"""How many new guests of one kind each host has room for."""

from collections import Counter
from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.counts import IoOpsFilter, NumInstancesFilter, guest_limits
from trimtab.filters.manager import judge
from trimtab.filters.placement import Capacity
from trimtab.model.cluster import HINTS_ABOUT_GUESTS
from trimtab.model.host_state import HostState
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance, ServerGroup, Snapshot
from trimtab.scheduler.selection import NOWHERE, Scheduler, Shortlist
from trimtab.text import did_you_mean, listed

MOST_GUESTS = 100_000
_MOST_TRIED_ON_A_HOST = 2_000  # Where a filter has to be asked about each one.
# The first two are counted, and a guest that has booted adds no I/O operation.
_NEED_NO_TRIAL = (Capacity, NumInstancesFilter, IoOpsFilter)


class Wanted(Struct, frozen=True):
    """The new guests to place: their flavor, their number and what they ask for."""

    flavor: str
    count: int | None = 1  # None is as many as fit.
    zone: str | None = None
    hints: Mapping[str, list[str]] = {}
    project: str | None = None
    image: str | None = None


def how_many_fit(scheduler: Scheduler, request: Request) -> int:
    """For a request with no affinity group. It leaves the cluster as it is."""
    shortlist = scheduler.shortlist(request)
    return sum(room_on(shortlist, host)[0] for host in shortlist.hosts)


def suitable_hosts(scheduler: Scheduler, request: Request) -> list[HostState]:
    """The hosts that would take the request if they had room."""
    lasting = [rule for rule in scheduler.rules(request) if rule.host_facts(request) is not None]
    return scheduler.shortlist(request, rules=lasting).hosts


def pooled_room(scheduler: Scheduler, request: Request) -> int:
    """How many would fit if the free room of the suitable hosts were in one piece."""
    needs, free, most = request.demand.resources, Counter[str](), 0
    hosts = suitable_hosts(scheduler, request)
    limits = zip(guest_limits(scheduler.rules(request), hosts), hosts, strict=True)
    places = sum(max(limit - host.guest_count, 0) for limit, host in limits)
    for host in hosts:
        capacity = host.inventories.capacity
        if when_empty := min(int(capacity[name] // amount) for name, amount in needs.items()):
            most += when_empty
            free.update(
                {name: max(int(capacity[name]) - host.used.get(name, 0), 0) for name in needs}
            )
    return min(most, places, *(free[name] // amount for name, amount in needs.items()))


def room_on(shortlist: Shortlist, host: HostState) -> tuple[int, str]:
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
    asked = [rule for rule in shortlist.dynamic_filters if not isinstance(rule, _NEED_NO_TRIAL)]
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
        view.add(guest := numbered(request.instance, -1 - count))
        group = group and replace(group, members=(*group.members, guest.id))
    return most, []


def numbered(model: Instance, number: int) -> Instance:
    return replace(model, id=f"{model.id} {number}")


def new_request(scheduler: Scheduler, wanted: Wanted) -> Request:
    """Raises InputError."""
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
