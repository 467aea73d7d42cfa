"""Split hosts into groups that can each be empty at once, with a plan for each."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from msgspec.structs import replace

from trimtab.audit.pipeline import make_plan
from trimtab.maintenance.undo import disabled_by, plan_undo
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan, Unresolved
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.strategies.evacuate.drain_alone import DrainAlone
from trimtab.strategies.evacuate.host_maintenance import MaintenanceParameters
from trimtab.strategies.evacuate.wave import Wave
from trimtab.text import Progress, counted, listed, no_progress


class PlannedWave(NamedTuple):
    """A group of hosts that are empty at the same time, with the plan that empties them."""

    hosts: list[str]
    plan: Plan  # Enables the hosts of the round before, then disables and empties its own.


class Waves(NamedTuple):
    """The waves of a rolling maintenance, and the hosts that fit in none."""

    rounds: list[PlannedWave]
    finish: Plan | None  # Enables the hosts of the last round, and checks that all are up.
    left_out: list[str]
    unresolved: list[Unresolved]  # What blocks each of those hosts by itself.
    warnings: list[str]


def plan_waves(
    snapshot: Snapshot,
    hosts: Sequence[str],
    parameters: Mapping[str, Any] | None = None,
    *,
    scope: Scope | None = None,
    added_filters: Sequence[str] = ("AllHostsFilter",),
    progress: Progress = no_progress,
) -> Waves:
    """Plan the waves, each for the cloud as the ones before leave it. Raises InputError."""
    rounds: list[PlannedWave] = []
    waiting, finished = list(dict.fromkeys(hosts)), list[str]()
    options: dict[str, Any] = {"scope": scope, "added_filters": added_filters}
    usual: dict[str, Any] = {}
    while waiting:
        progress(f"wave {len(rounds) + 1}: {counted(len(waiting), 'host')} to go")
        own = {"maintenance_node": waiting, "finished": finished}
        to_enable = disabled_by(rounds[-1].plan) if rounds else {}
        given = {**(parameters or {}), **own, "to_enable": to_enable}
        plan = make_plan(snapshot, Wave, given, suggest=False, **options)
        usual = {name: plan.parameters[name] for name in MaintenanceParameters.__struct_fields__}
        after = snapshot_after(snapshot, plan)
        done = {host.name for host in after.hosts if host.status == "disabled"}
        done -= {host.name for host in Cluster(after).hosts if host.guests}  # Or on their way.
        if not (group := [name for name in waiting if name in done]):
            break
        stated = usual | {"maintenance_node": group}
        if rounds:
            stated["must_be_up"] = [*usual["must_be_up"], *rounds[-1].hosts]
        rounds.append(PlannedWave(group, replace(plan, parameters=stated)))
        waiting, finished = [name for name in waiting if name not in done], finished + group
        snapshot = after
    finish = None
    if rounds:
        finish = _finish(snapshot, rounds[-1].plan, finished)
        snapshot = snapshot_after(snapshot, finish)
    plans, unresolved = [each.plan for each in rounds], []
    if waiting:
        progress("looking for what blocks the hosts that are left out")
        alone = make_plan(snapshot, DrainAlone, usual | {"maintenance_node": waiting}, **options)
        plans, unresolved = [*plans, alone], _blockers(alone, waiting, has_waves=bool(rounds))
    warnings = list(dict.fromkeys(warning for plan in plans for warning in plan.warnings))
    if down := [h.name for h in snapshot.hosts if h.state == "down" and h.name in finished]:
        warnings.append(
            f"These hosts are down: {listed(down)}. No wave starts while a host of the wave before "
            "is down, so leave out any that will not come back."
        )
    return Waves(rounds, finish, waiting, unresolved, warnings)


def _finish(snapshot: Snapshot, last: Plan, hosts: list[str]) -> Plan:
    disabling = [each for each in last.actions if each.input_parameters["state"] == "disabled"]
    plan = plan_undo(snapshot, replace(last, moves=[], actions=disabling, snapshot_taken_at=None))
    summary = plan.summary if disabling else "The plan only checks that the waves' hosts are up."
    return replace(plan, summary=summary, parameters=plan.parameters | {"must_be_up": hosts})


def _blockers(alone: Plan, hosts: list[str], *, has_waves: bool) -> list[Unresolved]:
    explained = {entry.host for entry in alone.unresolved}
    cause = ""
    step = f"{'Once the waves have run, plan' if has_waves else 'Plan'} a drain of it alone."
    if alone.parameters["keep_failover"]:  # The drains that were tried alone do not heed it.
        cause = " Its guests have room elsewhere, but no wave was found that keeps failover."
        step = "Add capacity, or plan with -p keep_failover=false."
    return alone.unresolved + [
        Unresolved(host=name, reason=f"{name} fits in no wave.{cause}", next_step=step)
        for name in hosts
        if name not in explained
    ]
