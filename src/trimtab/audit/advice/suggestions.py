"""What would unblock each entry that a plan leaves unresolved, proved by planning again."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from msgspec.structs import replace

from trimtab.audit.advice.candidate_fixes import CandidateFix, CandidateFixes
from trimtab.audit.advice.changes import in_words, setting
from trimtab.audit.advice.next_steps import next_step
from trimtab.audit.advice.replanning import OutOfWorkError, Replan, Replanner, loads_of
from trimtab.model.plan import Change, Plan, Suggestion, Unresolved
from trimtab.strategies.base import Strategy
from trimtab.text import counted

_FIXES_TRIED = 4
_PARKING_FAILURES = 3  # In a large cloud, where each entry needs plans of its own.
_OTHER_THRESHOLDS = (95, 100)
_PARKING, _NO_CAP = setting("parking", True), setting("max_migrations", None)

Thresholds = dict[str, int]
"""Values by parameter: `threshold`, or `thresholds.METRIC`."""


def with_suggestions(plan: Plan, strategy: Strategy[Any], replan: Replan) -> Plan:
    """Each entry gets suggestions or a next step. The cluster must be as the plan leaves it."""
    adviser, entries, warnings = _Adviser(plan, strategy, replan), [], list[str]()
    for position, entry in enumerate(plan.unresolved):
        found: list[Suggestion] = []
        try:
            found.extend(() if warnings else adviser.suggestions(entry))
        except OutOfWorkError as limit:
            label = adviser.label(entry)
            rest = counted(
                len(plan.unresolved) - position, "unresolved entry", "unresolved entries"
            )
            warnings.append(
                f"trimtab stopped looking for fixes at {label}, because it reached {limit}. "
                f"Fixes may be missing for {rest}. Plan with a smaller scope to find them."
            )
        step = entry.next_step
        if not found and not step:
            step = next_step(strategy, entry, searched=not warnings)
        entries.append(replace(entry, suggestions=tuple(found), next_step=step))
    return replace(plan, unresolved=entries, warnings=plan.warnings + warnings)


def with_headline_advice(plan: Plan, last_resort: str) -> Plan:
    """A plan that only a higher threshold would unblock says so. Any other change comes first."""
    if not last_resort:
        return plan
    for entry in plan.unresolved:
        for each in entry.suggestions:
            if not all((c.parameter or "").startswith("threshold") for c in each.changes):
                advice = f"What would help {entry.host}: {each.text}"
                return replace(plan, summary=f"{plan.summary} {advice}")
    first, *rest = plan.unresolved
    first = replace(first, reason=f"{first.reason} {last_resort}")
    return replace(plan, summary=f"{plan.summary} {last_resort}", unresolved=[first, *rest])


class _Adviser:
    """Chooses the fixes to try for an entry, and words those that work."""

    def __init__(self, plan: Plan, strategy: Strategy[Any], replan: Replan) -> None:
        self._plan, self._given, self._cluster = plan, plan.parameters, strategy.cluster
        self._fixes = CandidateFixes(strategy)
        self._replanner = Replanner(plan, strategy, self._fixes, replan)
        self._loads = loads_of(plan)
        self._parking_failures = 0

    def label(self, entry: Unresolved) -> str:
        guest = self._cluster.instances.get(entry.instance or "")
        return guest.label if guest else entry.host or "the first"

    def suggestions(self, entry: Unresolved) -> Iterator[Suggestion]:
        """The smallest change that works, and the lowest thresholds that do."""
        self._replanner.spend()
        if self._is_held_by_the_cap(entry):
            yield self._worded((_NO_CAP,))
            return
        fixes = self._fixes.for_entry(entry)[:_FIXES_TRIED] + self._looser_limits(entry)
        if self._given.get("max_migrations") == len(self._plan.moves):  # No move is left for a fix.
            fixes = [fix._replace(changes=(*fix.changes, _NO_CAP)) for fix in fixes]
        fix = next((fix for fix in fixes if self._replanner.holds(entry, fix)), None)
        if fix := fix or self._parking(entry):
            yield self._worded(fix.changes)
        loads = self._loads.get(entry.host or "", {})
        if not (thresholds := self._lowest_thresholds(entry, CandidateFix(()), loads)):
            return
        if not fix and (changes := self._partial_help(entry, fixes, thresholds)):
            yield self._worded(changes)
        yield self._worded(_settings(thresholds))

    def _is_held_by_the_cap(self, entry: Unresolved) -> bool:
        """Even a plan with fewer moves than the cap may have left out a whole chain for it."""
        if not self._given.get("max_migrations"):
            return False
        replanner, fix = self._replanner, CandidateFix((_NO_CAP,), self._fixes.destinations(entry))
        return replanner.confirms(entry, fix) if replanner.is_small else replanner.holds(entry, fix)

    def _partial_help(
        self, entry: Unresolved, fixes: list[CandidateFix], otherwise: Thresholds
    ) -> tuple[Change, ...]:
        """A change that lowers the host's load, with the lower thresholds that are then enough."""
        # In a plan for the whole cloud, another hot host may take the room that a fix opens.
        rivals = self._plan.unresolved if self._replanner.is_small else [entry]
        for fix in fixes:
            if any(self._relieves(each, fix) for each in rivals):
                loads = self._replanner.loads_with(entry, fix)
                lower = self._lowest_thresholds(entry, fix, loads)
                is_no_higher = all(value <= otherwise.get(name, 0) for name, value in lower.items())
                if lower and is_no_higher and lower != otherwise:
                    return (*fix.changes, *_settings(lower))
        return ()

    def _relieves(self, entry: Unresolved, fix: CandidateFix) -> bool:
        loads = self._replanner.loads_with(entry, fix)
        before = self._loads.get(entry.host or "", {})
        return any(load < before.get(metric, 0) for metric, load in loads.items())

    def _worded(self, changes: tuple[Change, ...]) -> Suggestion:
        return Suggestion(in_words(self._cluster, changes, self._given), changes)

    def _looser_limits(self, entry: Unresolved) -> list[CandidateFix]:
        given, changes = self._given, []
        if given.get("keep_failover"):
            changes.append(setting("keep_failover", False))
        if "(other_threshold)" in entry.reason:
            higher = (n for n in _OTHER_THRESHOLDS if n > (given.get("other_threshold") or 100))
            changes += [setting("other_threshold", n) for n in higher]
        return [CandidateFix((change,), self._fixes.destinations(entry)) for change in changes]

    def _parking(self, entry: Unresolved) -> CandidateFix | None:
        """A swap may need a host to park on, and then more moves than the cap leaves."""
        replanner, is_blocked = self._replanner, self._plan.outcome == "blocked"
        if self._given.get("parking") is not False or not (is_blocked or replanner.is_small):
            return None
        if not replanner.is_small and self._parking_failures == _PARKING_FAILURES:
            return None
        options: list[tuple[Change, ...]] = [(_PARKING,)]
        if self._given.get("max_migrations"):
            options.append((_NO_CAP, _PARKING))
        for changes in options:
            fix = CandidateFix(changes, self._fixes.destinations(entry))
            if not replanner.is_small:  # A few hosts by themselves may need no change at all.
                unchanged = fix._replace(changes=())
                works = replanner.holds(entry, fix) and not replanner.holds(entry, unchanged)
            elif is_blocked:  # A quick plan does not look for every swap.
                works = replanner.confirms(entry, fix)
            else:
                works = replanner.holds(entry, fix)
            if works:
                return fix
        self._parking_failures += 1
        return None

    def _lowest_thresholds(
        self, entry: Unresolved, base: CandidateFix, loads: dict[str, float]
    ) -> Thresholds:
        """Those that work together with `base`, which leaves the host at these loads."""
        given, replanner = self._given, self._replanner
        if not isinstance(given.get("threshold"), float) or entry.instance:
            return {}
        several = given.get("thresholds")
        present, top = Thresholds(), Thresholds()
        for metric, percent in (several or {self._plan.metric: given["threshold"]}).items():
            if loads.get(metric, 0) >= percent:
                name = f"thresholds.{metric}" if several else "threshold"
                present[name], top[name] = math.floor(percent), min(math.ceil(loads[metric]), 100)

        def fix(values: Thresholds) -> CandidateFix:
            return CandidateFix((*base.changes, *_settings(values)), base.hosts)

        def lowest(
            lows: Thresholds, works: Callable[[Unresolved, CandidateFix], bool]
        ) -> Thresholds:
            """By bisection, one metric at a time. A higher one gives destinations more room."""
            found = {name: high for name, high in top.items() if high > present[name]}
            if not found or not works(entry, fix(found)):
                return {}
            for name in list(found) if replanner.is_small else ():
                low = lows[name]
                while found[name] - low > 1:
                    middle = (low + found[name]) // 2
                    if works(entry, fix(found | {name: middle})):
                        found[name] = middle
                    else:
                        low = middle
            return found

        guess = lowest(present, replanner.resolves)
        if not guess or replanner.holds(entry, fix(guess)):
            return guess
        return lowest(guess, replanner.holds)


def _settings(thresholds: Thresholds) -> tuple[Change, ...]:
    return tuple(setting(name, value) for name, value in thresholds.items())
