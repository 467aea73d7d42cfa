"""From a snapshot to a plan that has been checked step by step."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from trimtab.audit.advice import with_suggestions
from trimtab.audit.caveats import (
    snapshot_warnings,
    soft_group_warnings,
    unverified_guests,
    unverified_warnings,
)
from trimtab.audit.keep_failover import keeping_failover
from trimtab.errors import InputError, PlanningError
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Outcome, Plan, Rules
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Snapshot
from trimtab.planner.schedule import schedule
from trimtab.planner.verify import rejections
from trimtab.search.effort import Effort
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters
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
    effort, added = Effort(time_limit), tuple(added_filters)
    kind = strategy_named(strategy) if isinstance(strategy, str) else strategy
    name = strategy if isinstance(strategy, str) else kind.name
    job = _Job(name, kind, added)
    plan, planner = _audit(job, snapshot, parameters or {}, scope, effort, progress)
    if not (suggest and plan.unresolved):
        return plan
    progress("looking for what would unblock it")

    def replan(
        cloud: Snapshot, given: Mapping[str, Any], within: Scope | None, hasty: bool
    ) -> Plan:
        return _audit(job, cloud, given, within, Effort(hasty=hasty), no_progress)[0]

    return with_suggestions(plan, planner, replan)


class _Job(NamedTuple):
    strategy: str
    kind: type[Strategy[Any]]
    added_filters: tuple[str, ...]


def _audit(
    job: _Job,
    snapshot: Snapshot,
    parameters: Mapping[str, Any],
    scope: Scope | None,
    effort: Effort,
    progress: Progress,
) -> tuple[Plan, Strategy[Any]]:
    """The strategy's cluster is left as the plan leaves the cloud."""
    strategy, kind, added = job
    given = parse_parameters(kind.parameters_type, parameters, strategy)
    rules = Rules(
        snapshot.scheduler, added, given.allow_unverified, given.manners(), given.limits()
    )
    progress(f"planning for {counted(len(snapshot.hosts), 'host')}")
    cluster = Cluster(snapshot)
    manager, selection = FilterManager(cluster, rules), Selection(scope or Scope(), cluster)
    planner = kind(manager, given, selection, effort, progress)
    unverified = unverified_guests(planner.census, selection)
    proposal = planner.propose()
    if given.keep_failover and not kind.minds_failover:
        progress("checking failover")
        proposal = keeping_failover(
            manager, proposal, lambda: kind(manager, given, selection, effort, progress).propose()
        )
    cluster.reset()
    progress(f"checking {counted(len(proposal.moves), 'move')}")
    moves = schedule(manager, proposal.moves, rules.limits, proposal.most_at_once)
    plan = Plan(
        strategy=strategy,
        outcome=_outcome(proposal),
        summary=proposal.summary,
        quality=_quality(proposal),
        lower_bound=proposal.lower_bound,
        optimal=proposal.optimal,
        cloud=snapshot.cloud,
        created_at=datetime.now(UTC).replace(microsecond=0),
        snapshot_taken_at=snapshot.taken_at,
        parameters=msgspec.json.decode(msgspec.json.encode(given)),
        scope=scope if scope != Scope() else None,
        rules=rules,
        moves=moves,
        actions=proposal.actions,
        unresolved=proposal.unresolved,
        warnings=[
            *snapshot_warnings(snapshot),
            *selection.warnings,
            *proposal.warnings,
            *unverified_warnings(unverified, given.allow_unverified),
            *soft_group_warnings(cluster, moves),
        ],
        unverified=[guest.id for guest in unverified],
        efficacy=proposal.efficacy,
        metric=proposal.metric,
        loads=proposal.loads,
    )
    if rejected := rejections(manager, plan):
        _, move, refusals = rejected[0]
        raise PlanningError(
            f"{strategy} proposed to move {move.instance} to {move.destination}, but "
            f"{refusals[0]}. No plan was made. This is a fault in the strategy or in a filter."
        )
    return plan, planner


def check_time_limit(seconds: float | None) -> None:
    if seconds is not None and not 0 <= seconds < math.inf:
        raise InputError(f"--time-limit must be a number of seconds from 0 up, not {seconds:g}")


def _outcome(proposal: Proposal) -> Outcome:
    only_disables = all(a.input_parameters.get("state") == "disabled" for a in proposal.actions)
    if proposal.unresolved and not proposal.moves and only_disables:
        return "blocked"
    if proposal.moves or proposal.actions:
        return "partial" if proposal.unresolved else "solved"
    return "nothing_to_do"


def _quality(proposal: Proposal) -> str | None:
    if proposal.optimal:
        return "The plan is optimal."
    if proposal.lower_bound is None:
        return None
    extra = counted(len(proposal.moves) - proposal.lower_bound, "move")
    caveat = ", though another might leave less undone" * bool(proposal.unresolved)
    return f"The plan has at most {extra} more than the best possible{caveat}."
