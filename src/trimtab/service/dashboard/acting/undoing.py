"""Undo a plan that has run, wholly or for some of its hosts."""

from collections.abc import Collection
from typing import Any

from flask import Blueprint, Response, request, url_for
from msgspec.structs import replace
from sqlalchemy import select

from trimtab.maintenance.undo import lasting_effects, undo_parameters
from trimtab.model.plan import Plan
from trimtab.planner.effects import SERVICE_STATE
from trimtab.service.dashboard.audits.creation import plan_once
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.plans.kept_cloud import plan_named
from trimtab.service.engine.queries import kept_plan
from trimtab.service.store.states import ACTIVE, State
from trimtab.service.store.tables import Action
from trimtab.strategies.evacuate.undo import Undo

pages = Blueprint("undoing", __name__)


@pages.route("/plans/<identity>/undo", methods=["GET", "POST"])
def undo(identity: str) -> Response:
    page_request.require("audit:create")
    row, kept = plan_named(identity)
    if row.state in ACTIVE or not row.hostname:
        return go_to(url_for("plans.plan_page", identity=row.uuid, late="undo"))
    done = kept.once("done", lambda: _as_it_ran(row.uuid, kept.plan))
    parameters = kept.once("undo", lambda: undo_parameters(done))
    if request.method == "POST":
        return plan_once(f"Undo plan {row.uuid[:8]}", Undo.name, parameters)
    return page("undo.html", row=row, parameters=parameters, lasting=lasting_effects(done))


def drained_guests(hosts: Collection[str]) -> dict[str, Any]:
    """Parameters for `Undo` that return the guests of these hosts.

    For each host they come from the plan that disabled it, if that is the last that changed it.
    """
    changes = select(Action.plan_uuid, Action.input_parameters).order_by(Action.id)
    done = Action.action_type == SERVICE_STATE, Action.state == State.SUCCEEDED
    with page_request.store.reading() as session:
        last = {
            inputs.get("resource_name"): uuid if inputs["state"] == "disabled" else None
            for uuid, inputs in session.execute(changes.where(*done))
        }
    found: dict[str, Any] = {"trips": {}}
    for uuid in dict.fromkeys(filter(None, map(last.get, hosts))):
        own = undo_parameters(_as_it_ran(uuid, kept_plan(page_request.store, uuid)))
        for guest, trip in own["trips"].items():
            if trip["origin"] in hosts and last[trip["origin"]] == uuid:
                found["trips"][guest] = trip
        found |= {name: True for name, value in own.items() if value is True}  # Lifted rules.
    return found


def _as_it_ran(uuid: str, plan: Plan) -> Plan:
    """Without what was never tried. A failed move stays, since its guest may have arrived."""
    tried = Action.plan_uuid == uuid, Action.state.in_((State.SUCCEEDED, State.FAILED))
    with page_request.store.reading() as session:
        keys = set(session.scalars(select(Action.key).where(*tried)))
    moves = [move for move in plan.moves if move.id in keys]
    return replace(plan, moves=moves, actions=[each for each in plan.actions if each.id in keys])
