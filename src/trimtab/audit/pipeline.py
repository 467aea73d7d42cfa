"""From a snapshot to a plan that has been checked step by step."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import msgspec
from msgspec.structs import replace

from trimtab.audit.advice.idle_hosts import idle_host_warnings
from trimtab.audit.alerts import Notice, down_notices, overload_notices
from trimtab.audit.keep_terms import keeping_terms, with_waits
from trimtab.audit.move_warnings import move_warnings
from trimtab.audit.outcome import outcome_of, quality_of, summary_of, within_the_cap
from trimtab.audit.saturation import saturation_warnings
from trimtab.audit.spreading import spread_of, spread_warnings
from trimtab.audit.warnings import (
    attachment_warnings,
    snapshot_warnings,
    soft_group_warnings,
    unverified_guests,
    unverified_warnings,
)
from trimtab.errors import InputError, PlanningError
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import FilterManager
from trimtab.load.guest_table import GuestTable
from trimtab.model.actions import EVACUATE
from trimtab.model.cluster import Cluster
from trimtab.model.domains import Domains, require_domain_key
from trimtab.model.plan import Move, Plan
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Instance, PagePool, Snapshot
from trimtab.planner.estimate import estimate
from trimtab.planner.power import can_be_woken
from trimtab.planner.schedule import SharedLimits, schedule
from trimtab.planner.verify import rejections
from trimtab.search.budget import Budget
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters
from trimtab.tenants.planning import PlannedTerms
from trimtab.text import Progress, counted, no_progress


def make_plan(
    snapshot: Snapshot,
    strategy: str | type[Strategy[Any]] = "workload_balance",
    parameters: Mapping[str, Any] | None = None,
    *,
    scope: Scope | None = None,
    added_filters: Sequence[str] = ("AllHostsFilter",),
    time_limit: float | None = None,
    suggest: bool = True,
    progress: Progress = no_progress,
) -> Plan:
    """With no time limit, the same arguments give the same moves.

    `suggest` adds to the unresolved entries what would unblock them.
    Raises InputError for a bad argument, and MetricsError if the strategy has no samples to go by.
    """
    check_time_limit(time_limit)
    budget = Budget(time_limit)
    progress(f"planning for {counted(len(snapshot.hosts), 'host')}")
    auditor = Auditor(snapshot, strategy, parameters or {}, scope, added_filters)
    plan, used = auditor.audit(budget, progress)
    if plan.unresolved and any(map(can_be_woken, snapshot.hosts)):
        from trimtab.audit.waking import with_woken_hosts

        def audit(cloud: Snapshot) -> tuple[Plan, Strategy[Any]]:
            again = Auditor(cloud, strategy, parameters or {}, scope, added_filters)
            return again.audit(budget.part(0.25), progress)

        plan, used = with_woken_hosts(plan, used, audit)
    plan = replace(plan, warnings=plan.warnings + idle_host_warnings(plan, used))
    if not plan.unresolved:
        return plan
    # Most plans need no advice, which is slow to import.
    from trimtab.audit.advice.suggestions import with_headline_advice, with_suggestions

    if not suggest:
        return with_headline_advice(plan, used.last_resort())
    progress("looking for what would unblock it")

    def replan(
        cloud: Snapshot, given: Mapping[str, Any], within: Scope | None, first_solution: bool
    ) -> Plan:
        again = Auditor(cloud, strategy, given, within, added_filters)
        return again.audit(Budget(first_solution=first_solution, advises=False))[0]

    return with_headline_advice(with_suggestions(plan, used, replan), used.last_resort())


class Auditor:
    """One cloud under one strategy. It can audit again, and keeps what no move changes."""

    def __init__(
        self,
        snapshot: Snapshot,
        strategy: str | type[Strategy[Any]],
        parameters: Mapping[str, Any],
        scope: Scope | None,
        added_filters: Sequence[str],
    ) -> None:
        self._kind = strategy_named(strategy) if isinstance(strategy, str) else strategy
        self._name = strategy if isinstance(strategy, str) else self._kind.name
        self._given = given = parse_parameters(self._kind.parameters_type, parameters, self._name)
        self.parameters: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(given))
        rules = given.rules(snapshot.scheduler, tuple(added_filters))
        self.rules = replace(
            rules,
            spread=spread_of(snapshot, given),
            terms=() if given.ignore_terms else snapshot.terms,
            ignore_terms=given.ignore_terms,
        )
        if given.failover_domain:
            require_domain_key(snapshot, given.failover_domain, "failover_domain")
        self._scope = scope if scope != Scope() else None
        self.cluster = Cluster(snapshot)
        self._manager = FilterManager(self.cluster, self.rules)
        self.selection = Selection(scope or Scope(), self.cluster)
        self.table = GuestTable(self.cluster)
        self._unverified = unverified_guests(self.table, self.selection)
        self.caveats = [*snapshot_warnings(snapshot), *self.selection.warnings]
        self.caveats += spread_warnings(snapshot, self.rules.spread)
        keys = (given.failover_domain, self.rules.spread.domain if self.rules.spread else None)
        for key in dict.fromkeys(filter(None, keys)):
            self.caveats += Domains(self.cluster.hosts, key).warnings()
        if given.ignore_terms:
            self.caveats.append("The plan sets tenants' terms aside, and so will the applier.")
        self.down = down_notices(self.cluster, self.selection.hosts)
        self._feasibility: FeasibilityIndex | None = None

    def audit(self, budget: Budget, progress: Progress = no_progress) -> tuple[Plan, Strategy[Any]]:
        """The cluster is left as the plan leaves the cloud."""
        manager, terms = self._manager, PlannedTerms(self.cluster, self.rules.terms)
        keeps_failover = self._given.keep_failover and not self._kind.minds_failover

        def one_search() -> Budget:
            """Failover and daily limits take several searches, which share a time limit."""
            is_shared = keeps_failover or terms.has_daily_limits
            return budget.part(0.5) if is_shared and budget.timed else budget

        def propose() -> Proposal:
            return self._new_strategy(terms, one_search(), progress).propose()

        strategy = self._new_strategy(terms, one_search(), progress)
        if self._feasibility:
            strategy.feasibility = self._feasibility
        proposal = keeping_terms(self.cluster, terms, strategy.propose(), propose)
        self._feasibility = strategy.feasibility
        strategy.budget = budget
        if keeps_failover:
            from trimtab.audit.keep_failover import keeping_failover  # It is slow to import.

            progress("checking failover")
            proposal = keeping_failover(
                manager,
                proposal,
                lambda: keeping_terms(self.cluster, terms, propose(), propose),
                budget,
                self._given.failover_domain,
            )
        if any(action.action_type == EVACUATE for action in proposal.actions):
            raise PlanningError(
                f"{self._name} proposed an evacuation, which only `trimtab evacuate` may plan."
            )
        proposal = within_the_cap(proposal, self._given.max_migrations)
        self.cluster.reset()
        progress(f"checking {counted(len(proposal.moves), 'move')}")
        limits, at_once = self.rules.limits, terms.index.at_once
        moves = schedule(manager, proposal.moves, limits, proposal.most_at_once, at_once)
        plan = with_waits(self.cluster, terms, self._plan(proposal, moves, at_once))
        if rejected := rejections(manager, plan):
            _, move, refusals = rejected[0]
            raise PlanningError(
                f"{self._name} proposed to move {move.instance} to {move.destination}, but "
                f"{refusals[0]}. No plan was made. This is a fault in the strategy or in a filter."
            )
        if not budget.first_solution:
            plan = _with_notices(plan, self.down + overload_notices(strategy, moves))
            saturated = saturation_warnings(self.table, self.selection.hosts)
            plan = replace(plan, warnings=[*plan.warnings, *saturated])
        return plan, strategy

    def advance(self, now: datetime, moved: Mapping[int, Instance]) -> None:
        """Go on to a later time. The guests in these rows of the snapshot have new hosts."""
        cluster = self.cluster
        cluster.reset()
        if moved:
            for guest in moved.values():
                cluster.settle(guest)
            self.table.settle(moved)
        cluster.snapshot = replace(cluster.snapshot, taken_at=now, instances=self.table.guests)

    def _new_strategy(
        self, terms: PlannedTerms, budget: Budget, progress: Progress
    ) -> Strategy[Any]:
        strategy = self._kind(self._manager, self._given, self.selection, budget, progress)
        strategy.table, strategy.tenant_terms = self.table, terms
        return strategy

    def _plan(self, proposal: Proposal, moves: list[Move], at_once: SharedLimits) -> Plan:
        return Plan(
            strategy=self._name,
            outcome=outcome_of(proposal),
            summary=summary_of(proposal, self._given.max_migrations),
            quality=quality_of(proposal, self._given.max_migrations),
            lower_bound=proposal.lower_bound,
            optimal=proposal.optimal,
            cloud=self.cluster.snapshot.cloud,
            created_at=datetime.now(UTC).replace(microsecond=0),
            snapshot_taken_at=self.cluster.snapshot.taken_at,
            parameters=self.parameters,
            scope=self._scope,
            rules=replace(self.rules, page_pools=self._page_pools(moves)),
            moves=moves,
            actions=proposal.actions,
            unresolved=proposal.unresolved,
            warnings=[
                *self.caveats,
                *proposal.warnings,
                *move_warnings(self.cluster, moves, self._given),
                *attachment_warnings(self.table, self.selection, self.rules),
                *unverified_warnings(self._unverified, self._given.allow_unverified),
                *soft_group_warnings(self.cluster, moves),
            ],
            unverified=[guest.id for guest in self._unverified],
            efficacy=proposal.efficacy | self._ram_copied(proposal),
            metric=proposal.metric,
            loads=proposal.loads,
            other_loads=proposal.other_loads,
            estimate=estimate(self.cluster, moves, self.rules.limits, at_once) if moves else None,
            counts_overhead=any(host.usage for host in self.cluster.snapshot.hosts),
        )

    def _page_pools(self, moves: list[Move]) -> dict[str, tuple[PagePool, ...]]:
        """The applier reads the hosts again, but not from the source of metrics."""
        facts, named = self.cluster.numa, self.cluster.host_named
        if not (facts.is_needed or facts.huge_pools_mb):
            return {}
        names = sorted({name for move in moves for name in (move.source, move.destination)})
        return {name: pools for name in names if (pools := facts.pools(named[name]))}

    def _ram_copied(self, proposal: Proposal) -> dict[str, float]:
        if self._given.minimize != "ram":
            return {}
        live = (m.request for m in proposal.moves if m.request.migration_type == "live")
        return {"ram_copied_mb": sum(request.flavor.ram_mb for request in live)}


def check_time_limit(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < math.inf:
        raise InputError(f"--time-limit must be a number of seconds from 0 up, not {seconds:g}")


def _with_notices(plan: Plan, notices: list[Notice]) -> Plan:
    return replace(
        plan,
        summary=" ".join([plan.summary or "", *(notice.summary for notice in notices)]),
        alerts=list(dict.fromkeys(alert for notice in notices for alert in notice.alerts)),
        warnings=[*(notice.warning for notice in notices), *plan.warnings],
    )
