"""Find out whether a candidate fix works, by planning again with it."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from trimtab.audit.advice.candidate_fixes import CandidateFix, CandidateFixes
from trimtab.audit.advice.changes import changed, settings_of
from trimtab.audit.advice.subcluster import subcluster_of
from trimtab.errors import InputError, MetricsError
from trimtab.model.host_state import HostState
from trimtab.model.plan import Change, Plan, Unresolved
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import Strategy

Replan = Callable[[Snapshot, Mapping[str, Any], Scope | None, bool], Plan]
"""The last argument asks for the first plan that is found. A user may get a better one."""
Subject = tuple[str | None, str | None]
Loads = dict[str, dict[str, float]]
"""By host and metric, the load after a plan."""

# Work is counted in guests that are read into a plan, so that plans stay deterministic.
_FOR_A_PLAN, _FOR_A_MOVE, _FOR_A_QUESTION = 150, 25, 4
_WORK_PAST_THE_TIME = 2_000  # So that even a very short time limit leaves the first suggestions.
_GUESTS_PLANNED_WHOLE = 400  # In a larger cloud, only the hosts in question are planned again.
_HOSTS_OF_A_SUBCLUSTER = 5
_AGGREGATES_AS_A_GUEST = 10  # So many take as long to read.


class OutOfWorkError(Exception):
    """The search for suggestions must end. The argument names the limit that it reached."""


class _Result(NamedTuple):
    left: set[Subject]  # Unresolved.
    loads: Loads


class Replanner:
    """Plans again with changes, within the strategy's `advice_budget` and the time limit."""

    def __init__(
        self, plan: Plan, strategy: Strategy[Any], fixes: CandidateFixes, replan: Replan
    ) -> None:
        self._plan, self._strategy, self._fixes, self._replan = plan, strategy, fixes, replan
        self._cluster = strategy.cluster
        self.is_small = len(self._cluster.instances) <= _GUESTS_PLANNED_WHOLE
        self._known = set(map(_subject, plan.unresolved))
        self._results: dict[object, _Result | None] = {}
        self._work = 0
        self._overtime_from: int | None = None

    def spend(self, work: int = _FOR_A_QUESTION) -> None:
        """Raises OutOfWorkError if there is not this much left."""
        spent = self._work + _FOR_A_QUESTION * self._fixes.work
        self._work += work
        if spent + work > self._strategy.advice_budget:
            raise OutOfWorkError("its limit on trial plans")
        if self._overtime_from is None and self._strategy.budget.expired():
            self._overtime_from = spent
        overtime = 0 if self._overtime_from is None else spent + work - self._overtime_from
        if overtime > _WORK_PAST_THE_TIME:
            raise OutOfWorkError("the time limit")

    def holds(self, entry: Unresolved, fix: CandidateFix) -> bool:
        """Whether the fix works. A quick plan screens it; on a small cloud a full plan confirms."""
        return self.resolves(entry, fix) and (not self.is_small or self.confirms(entry, fix))

    def confirms(self, entry: Unresolved, fix: CandidateFix) -> bool:
        """Whether the fix works in the very plan that the user would get."""
        result = self._replanned(fix.changes, None, first_solution=False)
        return result is not None and result.left <= self._known - {_subject(entry)}

    def resolves(self, entry: Unresolved, fix: CandidateFix) -> bool:
        """Whether a quick plan resolves the entry, and leaves nothing unresolved that was not."""
        hosts = self._subcluster(entry, fix)
        result = self._replanned(fix.changes, hosts)
        if result is None or _subject(entry) in result.left:
            return False
        if result.left <= self._known:
            return True
        unchanged = self._replanned((), hosts)
        return unchanged is not None and result.left <= self._known | unchanged.left

    def loads_with(self, entry: Unresolved, fix: CandidateFix) -> dict[str, float]:
        """By metric, the load at which a quick plan leaves the entry's host."""
        result = self._replanned(fix.changes, self._subcluster(entry, fix))
        return result.loads.get(entry.host or "", {}) if result else {}

    def _subcluster(self, entry: Unresolved, fix: CandidateFix) -> frozenset[HostState] | None:
        """The hosts to plan again. None stands for the whole cloud."""
        cluster, source = self._cluster, self._cluster.host_named.get(entry.host or "")
        looks_further = self._plan.parameters.get("keep_failover") or self._plan.rules.spread
        looks_further = looks_further or any(each.max_per_day for each in self._plan.rules.terms)
        if self.is_small or source is None or looks_further:
            return None
        named = {cluster.host_named[change.host] for change in fix.changes if change.host}
        hosts = {source, *named, *fix.hosts[:_HOSTS_OF_A_SUBCLUSTER]}
        if guest := cluster.instances.get(entry.instance or ""):
            group = cluster.group_of.get(guest.id)
            if group and group.policy == "affinity":
                hosts.update(cluster.headcount(group))
            hosts.update(cluster.hosts_of(guest.hint("same_host")))
        names = {host.name for host in hosts}
        can_be_cut = self._strategy.for_subcluster(self._plan.parameters, names) is not None
        return frozenset(hosts) if can_be_cut else None

    def _replanned(
        self,
        changes: tuple[Change, ...],
        hosts: frozenset[HostState] | None,
        *,
        first_solution: bool = True,
    ) -> _Result | None:
        """None if there is no plan with these changes."""
        if (key := (changes, hosts, first_solution)) in self._results:
            return self._results[key]
        snapshot, scope, given = self._cluster.snapshot, self._plan.scope, self._plan.parameters
        work = _FOR_A_PLAN + len(snapshot.aggregates) // _AGGREGATES_AS_A_GUEST
        if hosts is None:
            self.spend(work + len(snapshot.instances) + _FOR_A_MOVE * len(self._plan.moves))
        else:
            self.spend(work + sum(len(host.guests) + _FOR_A_MOVE for host in hosts))
            snapshot, scope = subcluster_of(self._cluster, self._strategy.selection, hosts)
            given = self._strategy.for_subcluster(given, {host.name for host in hosts}) or {}
        given = given | settings_of(changes, given)
        try:
            plan = self._replan(changed(snapshot, changes), given, scope, first_solution)
            result = _Result(set(map(_subject, plan.unresolved)), loads_of(plan))
        except (InputError, MetricsError):
            result = None
        self._results[key] = result
        return result


def loads_of(plan: Plan) -> Loads:
    found: Loads = {}
    for metric, loads in {plan.metric or "": plan.loads, **plan.other_loads}.items():
        for load in loads:
            found.setdefault(load.host, {})[metric] = load.after
    return found


def _subject(entry: Unresolved) -> Subject:
    return (None, entry.instance) if entry.instance else (entry.host, None)
