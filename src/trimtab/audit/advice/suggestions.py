"""What would unblock each entry that a plan leaves unresolved, proved by planning again."""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from trimtab.audit.advice.candidate_fixes import CandidateFix, CandidateFixes
from trimtab.audit.advice.changes import changed, in_words, setting, settings_of
from trimtab.audit.advice.next_steps import next_step
from trimtab.audit.advice.subcluster import subcluster_of
from trimtab.errors import InputError, MetricsError
from trimtab.model.host_state import HostState
from trimtab.model.plan import Change, Plan, Suggestion, Unresolved
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import Strategy
from trimtab.text import counted

Replan = Callable[[Snapshot, Mapping[str, Any], Scope | None, bool], Plan]
"""The last argument asks for a hasty plan, which may differ from the one that a user gets."""
Subject = tuple[str | None, str | None]

# Work is counted in guests that are read into a plan, never in time, so plans stay deterministic.
_FOR_A_PLAN, _FOR_A_MOVE, _FOR_A_QUESTION = 150, 25, 4
_GUESTS_PLANNED_WHOLE = 400  # In a larger cloud, only the hosts in question are planned again.
_HOSTS_OF_A_SUBCLUSTER = 5
_FIXES_TRIED = 4
_OTHER_THRESHOLDS = (95, 100)


class _OutOfWorkError(Exception):
    pass


class _Result(NamedTuple):
    left: set[Subject]  # Unresolved.
    loads: dict[str, float]  # Of hosts, after the plan.


def with_suggestions(plan: Plan, planner: Strategy[Any], replan: Replan) -> Plan:
    """Each entry gets suggestions or a next step. The cluster must be as the plan leaves it."""
    adviser, entries, warnings = _Adviser(plan, planner, replan), [], list[str]()
    for position, entry in enumerate(plan.unresolved):
        found: list[Suggestion] = []
        try:
            found.extend(() if warnings else adviser.suggestions(entry))
        except _OutOfWorkError:
            label = adviser.label(entry)
            rest = len(plan.unresolved) - position
            warnings.append(
                f"The search for what would unblock them ran out of work at {label}, with "
                f"{counted(rest, 'unresolved entry', 'unresolved entries')} to go. "
                "A narrower scope leaves more for each."
            )
        step = entry.next_step
        if not found and not step:
            step = next_step(planner, entry, searched=not warnings)
        entries.append(replace(entry, suggestions=tuple(found), next_step=step))
    return replace(plan, unresolved=entries, warnings=plan.warnings + warnings)


def with_headline_advice(plan: Plan, last_resort: str) -> Plan:
    """A plan that only a higher threshold would unblock says so. Any other change comes first."""
    if not last_resort:
        return plan
    for entry in plan.unresolved:
        for each in entry.suggestions:
            if any(change.parameter != "threshold" for change in each.changes):
                advice = f"What would help {entry.host}: {each.text}"
                return replace(plan, summary=f"{plan.summary} {advice}")
    first, *rest = plan.unresolved
    first = replace(first, reason=f"{first.reason} {last_resort}")
    return replace(plan, summary=f"{plan.summary} {last_resort}", unresolved=[first, *rest])


class _Adviser:
    def __init__(self, plan: Plan, planner: Strategy[Any], replan: Replan) -> None:
        self._plan, self._planner, self._replan = plan, planner, replan
        self._cluster, self._leads = planner.cluster, CandidateFixes(planner)
        self._work = 0
        self._known = set(map(_subject, plan.unresolved))
        self._loads = {load.host: load.after for load in plan.loads}
        self._is_small = len(self._cluster.instances) <= _GUESTS_PLANNED_WHOLE
        self._results: dict[object, _Result | None] = {}

    def label(self, entry: Unresolved) -> str:
        guest = self._cluster.instances.get(entry.instance or "")
        return guest.label if guest else entry.host or "the first"

    def suggestions(self, entry: Unresolved) -> Iterator[Suggestion]:
        """The smallest change that works, and the lowest threshold that does."""
        self._spend(_FOR_A_QUESTION)
        leads = self._leads.for_entry(entry)[:_FIXES_TRIED] + self._looser_limits(entry)
        if lead := next((lead for lead in leads if self._holds(entry, lead)), None):
            yield self._worded(lead.changes)
        threshold = self._lowest_threshold(
            entry, CandidateFix(()), self._loads.get(entry.host or "")
        )
        if threshold is None:
            return
        if not lead and (changes := self._partial_help(entry, leads, threshold)):
            yield self._worded(changes)
        yield self._worded((setting("threshold", threshold),))

    def _partial_help(
        self, entry: Unresolved, leads: list[CandidateFix], otherwise: int
    ) -> tuple[Change, ...]:
        """A change that lowers the host's load, with the lower threshold that is then enough."""
        host = entry.host or ""
        for lead in leads:
            result = self._replanned(lead.changes, self._part(entry, lead))
            load = result.loads.get(host) if result else None
            if load is not None and load < self._loads[host]:
                threshold = self._lowest_threshold(entry, lead, load)
                if threshold is not None and threshold < otherwise:
                    return (*lead.changes, setting("threshold", threshold))
        return ()

    def _worded(self, changes: tuple[Change, ...]) -> Suggestion:
        return Suggestion(in_words(self._cluster, changes), changes)

    def _looser_limits(self, entry: Unresolved) -> list[CandidateFix]:
        given, found = self._plan.parameters, []
        if given.get("max_migrations"):  # A plan under the cap may have left out a whole chain.
            found.append(setting("max_migrations", None))
        if given.get("keep_failover"):
            found.append(setting("keep_failover", False))
        leads = [CandidateFix((change,)) for change in found]
        if "(other_threshold)" in entry.reason:
            higher = (n for n in _OTHER_THRESHOLDS if n > (given.get("other_threshold") or 100))
            hosts = self._leads.destinations(entry)
            leads += [CandidateFix((setting("other_threshold", n),), hosts) for n in higher]
        return leads

    def _lowest_threshold(
        self, entry: Unresolved, base: CandidateFix, load: float | None
    ) -> int | None:
        """Together with the changes of `base`, which leave the host at this load."""
        threshold = self._plan.parameters.get("threshold")
        if not isinstance(threshold, float) or load is None or entry.instance:
            return None

        def lead(value: int) -> CandidateFix:
            return CandidateFix((*base.changes, setting("threshold", value)), base.hosts)

        def lowest(
            low: int, high: int, works: Callable[[Unresolved, CandidateFix], bool]
        ) -> int | None:
            if high <= low or not works(entry, lead(high)):
                return None
            while self._is_small and high - low > 1:  # A higher one gives destinations more room.
                middle = (low + high) // 2
                low, high = (low, middle) if works(entry, lead(middle)) else (middle, high)
            return high

        top = min(math.ceil(load), 100)
        guess = lowest(math.floor(threshold), top, self._resolves)
        if guess is None or self._holds(entry, lead(guess)):
            return guess
        return lowest(guess, top, self._holds)

    def _holds(self, entry: Unresolved, lead: CandidateFix) -> bool:
        """On a small cloud, in the very plan that the user would get. Haste only sifts leads."""
        if not self._resolves(entry, lead):
            return False
        if not self._is_small:
            return True
        left = self._left_by(lead.changes, None, first_solution=False)
        return left is not None and left <= self._known - {_subject(entry)}

    def _resolves(self, entry: Unresolved, lead: CandidateFix) -> bool:
        """In a hasty plan, which leaves nothing unresolved that was not."""
        hosts = self._part(entry, lead)
        left = self._left_by(lead.changes, hosts)
        if left is None or _subject(entry) in left:
            return False
        return left <= self._known or left <= self._known | (self._left_by((), hosts) or set())

    def _part(self, entry: Unresolved, lead: CandidateFix) -> frozenset[HostState] | None:
        """None stands for the whole cloud."""
        cluster, source = self._cluster, self._cluster.host_named.get(entry.host or "")
        if self._is_small or source is None or self._plan.parameters.get("keep_failover"):
            return None
        named = {cluster.host_named[change.host] for change in lead.changes if change.host}
        hosts = {source, *named, *lead.hosts[:_HOSTS_OF_A_SUBCLUSTER]}
        if guest := cluster.instances.get(entry.instance or ""):
            group = cluster.group_of.get(guest.id)
            if group and group.policy == "affinity":
                hosts.update(cluster.headcount(group))
            hosts.update(cluster.hosts_of(guest.hint("same_host")))
        names = {host.name for host in hosts}
        can_be_cut = self._planner.for_subcluster(self._plan.parameters, names) is not None
        return frozenset(hosts) if can_be_cut else None

    def _left_by(
        self,
        changes: tuple[Change, ...],
        hosts: frozenset[HostState] | None,
        *,
        first_solution: bool = True,
    ) -> set[Subject] | None:
        """What a plan leaves unresolved with these changes. None if there is no plan."""
        result = self._replanned(changes, hosts, first_solution=first_solution)
        return result.left if result else None

    def _replanned(
        self,
        changes: tuple[Change, ...],
        hosts: frozenset[HostState] | None,
        *,
        first_solution: bool = True,
    ) -> _Result | None:
        if (key := (changes, hosts, first_solution)) in self._results:
            return self._results[key]
        snapshot, scope, given = self._cluster.snapshot, self._plan.scope, self._plan.parameters
        if hosts is None:
            self._spend(_FOR_A_PLAN + len(snapshot.instances) + _FOR_A_MOVE * len(self._plan.moves))
        else:
            self._spend(_FOR_A_PLAN + sum(len(host.guests) + _FOR_A_MOVE for host in hosts))
            snapshot, scope = subcluster_of(self._cluster, self._planner.selection, hosts)
            given = self._planner.for_subcluster(given, {host.name for host in hosts}) or {}
        try:
            plan = self._replan(
                changed(snapshot, changes), given | settings_of(changes), scope, first_solution
            )
            loads = {load.host: load.after for load in plan.loads}
            result = _Result(set(map(_subject, plan.unresolved)), loads)
        except (InputError, MetricsError):
            result = None
        self._results[key] = result
        return result

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work + _FOR_A_QUESTION * self._leads.work > self._planner.advice_budget:
            raise _OutOfWorkError


def _subject(entry: Unresolved) -> Subject:
    return (None, entry.instance) if entry.instance else (entry.host, None)
