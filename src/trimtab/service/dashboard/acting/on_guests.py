"""Move a guest to a chosen host, or keep it in place."""

from typing import Any

from flask import Blueprint, Response, request

from trimtab.errors import InputError
from trimtab.model.actions import KEEP_IN_PLACE
from trimtab.model.snapshot import Instance
from trimtab.service.api.errors import not_found
from trimtab.service.dashboard.audits.creation import plan_once
from trimtab.service.dashboard.cloud.view import required_cloud
from trimtab.service.dashboard.page_request import page_request
from trimtab.strategies.evacuate.actuator import Actuator

pages = Blueprint("on_guests", __name__)


@pages.post("/move")
def move() -> Response:
    guest, cluster = _guest(), required_cloud().cluster
    destination = cluster.find_host(request.form.get("host", "")).name
    if destination == guest.host:
        raise InputError(f"{guest.label} is on {destination} already.")
    inputs = {
        "source_node": guest.host,
        "destination_node": destination,
        # The type that the page showed: a guest that has started since must not be rebooted.
        "migration_type": "cold" if request.form.get("type") == "cold" else "live",
    }
    return _plan(f"Move {guest.label}", "migrate", guest, inputs)


@pages.post("/keep")
def keep() -> Response:
    guest, state = _guest(), request.form.get("state", "on")
    label = f"Keep {guest.label} in place" if state == "on" else f"Let {guest.label} move"
    return _plan(label, KEEP_IN_PLACE, guest, {"state": state})


def _guest() -> Instance:
    page_request.require("audit:create")
    ident = request.form.get("guest", "")
    if not (guest := required_cloud().cluster.instances.get(ident)):
        raise not_found("The guest", ident, " It may have been deleted.")
    return guest


def _plan(label: str, kind: str, guest: Instance, inputs: dict[str, Any]) -> Response:
    action = {"action_type": kind, "resource_id": guest.id, "input_parameters": inputs}
    return plan_once(label, Actuator.name, {"actions": [action]})
