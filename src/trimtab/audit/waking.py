"""Give a balancing plan that lacks room some of the hosts that trimtab switched off."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Hashable
from functools import cache
from typing import Any

from msgspec.structs import replace

from trimtab.errors import PlanningError
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.planner.power import can_be_woken, into_service, why_not_empty
from trimtab.planner.verify import rejections
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.base import Strategy
from trimtab.text import counted, listed

Audited = tuple[Plan, Strategy[Any]]
Hosts = frozenset[HostState]
_MOST_AUDITS = 24  # Each is a whole search. After these, it stops looking for fewer hosts.


def with_woken_hosts(
    plan: Plan, used: Strategy[Any], audit: Callable[[Snapshot], Audited]
) -> Audited:
    """The same plan, or a better one that wakes hosts. `audit` plans again for another cloud."""
    given, snapshot = used.parameters, used.cluster.snapshot
    if not (isinstance(given, BalanceParameters) and given.wake_hosts):
        return plan, used
    # What a cap or a time limit leaves undone is no lack of room.
    if len(plan.moves) == given.max_migrations or used.budget.expired():
        return plan, used
    hosts = (host for host in used.cluster.hosts if host.name in used.selection.hosts)
    asleep = frozenset(h for h in hosts if can_be_woken(h.record) and not why_not_empty(h))

    @cache
    def audit_with(awake: Hosts) -> Audited:
        actions = [action for host in awake for action in into_service(host.record)]
        return (
            audit(snapshot_after(snapshot, Plan(moves=[], actions=actions)))
            if awake
            else (plan, used)
        )

    def in_use(awake: Hosts) -> Hosts:
        """No host is woken unless it takes a guest."""
        while True:
            takers = {move.destination for move in audit_with(awake)[0].moves}
            if (fewer := frozenset(host for host in awake if host.name in takers)) == awake:
                return awake
            awake = fewer

    chosen = in_use(asleep)
    best = audit_with(chosen)[0]

    def suffices(awake: Hosts) -> bool:
        if awake and (audit_with.cache_info().misses >= _MOST_AUDITS or used.budget.expired()):
            return False
        return not _is_better(best, audit_with(awake)[0], given)

    if suffices(frozenset()):
        return plan, used
    ranked = _by_use(chosen, best)
    # First among all hosts, which is quick however many kinds there are. Then kind by kind.
    for kind in (None, *dict.fromkeys(map(_kind, reversed(ranked)))):
        alike = [host for host in ranked if host in chosen and kind in (None, _kind(host))]
        others = chosen.difference(alike)
        choices = [others.union(alike[:count]) for count in range(len(alike) + 1)]
        chosen = choices[bisect_left(choices, True, hi=len(alike), key=suffices)]
    woken, again = audit_with(chosen := in_use(chosen))
    if not _is_better(woken, plan, given):
        return plan, used
    return _with_actions(woken, sorted(chosen, key=lambda host: host.name), snapshot), again


def _is_better(plan: Plan, other: Plan, given: BalanceParameters) -> bool:
    """Whether it leaves fewer hosts hot, or at least `min_gain` points less overload."""
    gain = _overload(other, given) - _overload(plan, given)
    clears_more = len(plan.unresolved) < len(other.unresolved)
    return (clears_more and gain > 0) or gain >= max(given.min_gain, 0.01)


def _overload(plan: Plan, given: BalanceParameters) -> float:
    hot = {entry.host for entry in plan.unresolved}
    loads = {given.metrics: plan.loads, **plan.other_loads}
    return sum(
        max(load.after - threshold, 0)
        for metric, threshold in given.chosen.items()
        for load in loads.get(metric, ())
        if load.host in hot
    )


def _by_use(hosts: Hosts, plan: Plan) -> list[HostState]:
    """Those that the plan uses most come first."""
    arrivals = Counter(move.destination for move in plan.moves)
    return sorted(hosts, key=lambda host: (-arrivals[host.name], -host.record.vcpus, host.name))


def _kind(host: HostState) -> Hashable:
    """Equal for hosts that take the same guests. Like machines often differ a little in size."""
    return host.membership, host.record.traits, host.record.cell


def _with_actions(plan: Plan, hosts: list[HostState], snapshot: Snapshot) -> Plan:
    actions = {host.name: into_service(host.record) for host in hosts}
    moves = [
        replace(move, parents=(str(actions[move.destination][-1].id), *(move.parents or ())))
        if move.destination in actions
        else move
        for move in plan.moves
    ]
    wakes = f"For room, the plan first wakes {counted(len(hosts), 'host')}: {listed(actions, 3)}."
    plan = replace(
        plan,
        summary=f"{plan.summary} {wakes}",
        moves=moves,
        actions=[action for own in actions.values() for action in own],
        # The bounds are for these hosts, and other hosts might allow fewer moves.
        quality=None,
        lower_bound=None,
        optimal=None,
    )
    if rejected := rejections(FilterManager(Cluster(snapshot), plan.rules), plan):
        raise PlanningError(f"waking hosts gave a wrong move: {rejected[0].refusals[0]}")
    return plan
