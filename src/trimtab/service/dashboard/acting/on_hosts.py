"""Drain a host, an aggregate or a zone, and give it back."""

from typing import Any, NamedTuple

from flask import Blueprint, Response, request

from trimtab.errors import InputError
from trimtab.model.host_state import HostState
from trimtab.service.api.errors import not_found
from trimtab.service.dashboard.acting.undoing import drained_guests
from trimtab.service.dashboard.audits.creation import plan_once
from trimtab.service.dashboard.cloud.view import required_cloud
from trimtab.service.dashboard.page_request import page, page_request
from trimtab.strategies.evacuate.host_maintenance import REASON, HostMaintenance, reason_problem
from trimtab.strategies.evacuate.undo import Undo

pages = Blueprint("on_hosts", __name__)
_KINDS = ("host", "aggregate", "zone")
_OVERRIDES = ("move_locked", "move_opted_out", "cross_zones", "enter_special_pools")


class Target(NamedTuple):
    """The host, aggregate or zone that a form is about."""

    kind: str
    name: str
    hosts: list[HostState]

    @property
    def guests(self) -> int:
        return sum(host.guest_count for host in self.hosts)


@pages.route("/drain", methods=["GET", "POST"])
def drain() -> Response:
    target, reason, refusal = _target(), request.form.get("reason", "").strip(), None
    if request.method == "POST" and not (refusal := reason_problem(reason or REASON)):
        parameters: dict[str, Any] = {name: name in request.form for name in _OVERRIDES}
        parameters["maintenance_node"] = [host.name for host in target.hosts]
        parameters["disabled_reason"] = reason or REASON
        return plan_once(f"Drain {target.name}", HostMaintenance.name, parameters)
    values = {"target": target, "form": request.form, "usual_reason": REASON, "refusal": refusal}
    return page("drain.html", 400 if refusal else 200, **values)


@pages.route("/give-back", methods=["GET", "POST"])
def give_back() -> Response:
    target = _target()
    records = (host.record for host in target.hosts if host.record.status == "disabled")
    disabled = {host.name: host.disabled_reason or None for host in records}
    if request.method != "POST":
        returning = len(drained_guests(disabled)["trips"])
        return page("give_back.html", target=target, disabled=disabled, returning=returning)
    parameters = drained_guests(disabled) if "return_guests" in request.form else {}
    return plan_once(f"Give back {target.name}", Undo.name, parameters | {"disabled": disabled})


def _target() -> Target:
    page_request.require("audit:create")
    cloud = required_cloud()
    if len(given := [kind for kind in _KINDS if request.args.get(kind)]) != 1:
        raise InputError("Name one host, aggregate or zone.")
    kind, name, named = given[0], request.args[given[0]], cloud.cluster.host_named
    hosts = [name] * (name in named) if kind == "host" else cloud.groups[f"{kind}s"].get(name)
    if not hosts:
        raise not_found("The host" if kind == "host" else f"A host of the {kind}", name)
    return Target(kind, name, [named[each] for each in hosts])
