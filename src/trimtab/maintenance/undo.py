"""Plan the way back from a plan that has run, wholly or in part."""

from typing import Any

from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError
from trimtab.model.actions import KEEP_IN_PLACE, evacuations_of
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import (
    POWER_STATE,
    SERVICE_STATE,
    STOP,
    host_of,
    with_evacuations_as_moves,
)
from trimtab.strategies.evacuate.undo import Undo
from trimtab.text import Progress, no_progress

_CHANGES_THE_CLOUD = (SERVICE_STATE, POWER_STATE, STOP, KEEP_IN_PLACE, "migrate")


def plan_undo(snapshot: Snapshot, plan: Plan, progress: Progress = no_progress) -> Plan:
    """Plan the moves that undo a plan. `snapshot` is the present cloud. Raises InputError."""
    if plan.cloud and snapshot.cloud and plan.cloud.id != snapshot.cloud.id:
        raise InputError(
            f"the plan is for another cloud: {plan.cloud.name!r}, not {snapshot.cloud.name!r}"
        )
    made = make_plan(
        snapshot,
        Undo,
        undo_parameters(plan),
        added_filters=plan.rules.added_filters,
        progress=progress,
    )
    made.warnings.extend(lasting_effects(plan))
    taken, before = snapshot.taken_at, plan.snapshot_taken_at
    if taken and taken == before and not made.moves and not made.actions:
        made.warnings.append("This is the snapshot that the plan was made from. Take a new one.")
    return made


def undo_parameters(plan: Plan) -> dict[str, Any]:
    """The parameters with which `Undo` plans the way back."""
    rules = plan.rules
    return {
        "trips": _trips(with_evacuations_as_moves(plan)),
        "disabled": disabled_by(plan),
        "allow_unverified": rules.allow_unverified,
        "move_locked": "locked" in rules.overrides,
        "move_opted_out": "optimize" in rules.overrides,
        "allow_sriov_ports": rules.allow_sriov_ports,
        "allow_encrypted_volumes": rules.allow_encrypted_volumes,
        "ignore_hints": plan.parameters.get("ignore_hints") is True,
        "parking": plan.parameters.get("parking") is True,
        "max_leaving": rules.limits.leaving,
        "max_arriving": rules.limits.arriving,
        "parallel_total": rules.limits.total,
    }


def lasting_effects(plan: Plan) -> list[str]:
    """A warning for each kind of change that the way back does not undo."""
    warnings = []
    lasting = [
        action
        for action in plan.actions
        if action.action_type in _CHANGES_THE_CLOUD
        and action.input_parameters.get("state") != "disabled"
    ]
    if kinds := sorted(
        {"enable" if each.action_type == SERVICE_STATE else each.action_type for each in lasting}
    ):
        warnings.append(f"These actions of the plan are not undone: {', '.join(kinds)}.")
    if evacuations_of(plan):
        warnings.append(
            "Evacuated guests return by migration, once their old host is back in service. "
            "That does not bring back what was on their local disks."
        )
    return warnings


def _trips(plan: Plan) -> dict[str, dict[str, Any]]:
    trips: dict[str, dict[str, Any]] = {}
    for move in (plan.moves[at] for step in plan.steps() for at in step):
        trip = trips.setdefault(move.instance, {"origin": move.source})
        if "end" in trip:
            trip.setdefault("stops", []).append(trip["end"])
        trip["end"] = move.destination
        if move.migration_type == "cold" and move.instance_state == "active":
            trip["rebooted"] = True
    return {ident: trip for ident, trip in trips.items() if trip["origin"] != trip["end"]}


def disabled_by(plan: Plan) -> dict[str, str | None]:
    """The hosts that it found enabled, and left disabled."""
    changes: dict[str, list[dict[str, Any]]] = {}
    for action in plan.actions:
        if name := host_of(action):
            changes.setdefault(name, []).append(action.input_parameters)
    return {
        name: own[-1].get("disabled_reason") or None
        for name, own in changes.items()
        if own[0]["state"] == own[-1]["state"] == "disabled"
    }
