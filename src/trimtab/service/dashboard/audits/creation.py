"""Make an audit from a form, once, however often that form is sent."""

import hashlib
from collections.abc import Callable
from datetime import datetime
from typing import Any

from flask import Response, request, url_for

from trimtab.service.api import definitions
from trimtab.service.api.audits import create_audit
from trimtab.service.api.errors import ApiError
from trimtab.service.dashboard.page_request import go_to, page_request
from trimtab.service.goals import strategies
from trimtab.service.store.columns import now
from trimtab.service.store.history import record_event
from trimtab.service.store.states import AuditType
from trimtab.service.store.tables import Audit, name_key
from trimtab.strategies.evacuate.undo import Undo
from trimtab.strategies.parameters import parse_parameters

_LONGEST_LABEL = 38  # A name has 63 characters, and the stamp takes the rest.


def opened_at() -> str:
    """For a form's hidden field `opened`, by which it is known when it comes twice."""
    return request.form.get("opened") or now().isoformat()


def created_once(label: str, body: dict[str, Any]) -> str:
    """Create an audit, and return its uuid. With no name in `body`, `label` starts one."""
    if not body.get("name"):
        name = _name(label, body)
        return _unless_named(name, lambda: _create(body | {"name": name}), lambda _: True)
    return _unless_named(body["name"], lambda: _create(body), lambda row: _is_repeat(row, body))


def plan_once(label: str, strategy: str, parameters: dict[str, Any]) -> Response:
    """Ask for one plan to review, and lead to it."""
    body = {"audit_type": AuditType.ONESHOT, "strategy": strategy, "parameters": parameters}
    return await_plan(created_once(label, body))


def await_plan(audit_uuid: str) -> Response:
    return go_to(url_for("audits.audit_page", identity=audit_uuid, follow=1))


def _create(body: dict[str, Any]) -> str:
    if body["strategy"] != Undo.name:
        goal = strategies()[body["strategy"]].goal
        return str(page_request.perform(create_audit, body | {"goal": goal})["uuid"])
    page_request.require("audit:create")  # The API does not offer this strategy.
    audit = Audit(goal=Undo.goal, **body)
    with page_request.store.writing() as session:
        definitions.save(session, audit)
        record_event(session, page_request.actor, "created", audit, Undo.name)
    return audit.uuid


def _unless_named(name: str, create: Callable[[], str], is_same: Callable[[Audit], bool]) -> str:
    """Names are unique in the database, so of two requests at once only one creates the audit."""
    try:
        return create()
    except ApiError as error:
        taken = page_request.store.find(Audit, Audit.name_key == name_key(name))
        if error.status == 409 and taken and is_same(taken[0]):
            return taken[0].uuid
        raise


def _name(label: str, body: dict[str, Any]) -> str:
    """The same for the same form with the same values, and for nothing else."""
    opened = _opened()
    mark = hashlib.sha256(repr((opened, page_request.cookie.csrf, body)).encode()).hexdigest()[:6]
    text = "".join(filter(str.isprintable, label))[:_LONGEST_LABEL]
    return f"{text} {opened:%Y-%m-%d %H:%M} #{mark}"


def _is_repeat(audit: Audit, body: dict[str, Any]) -> bool:
    if audit.created_at < _opened() or audit.strategy != body["strategy"]:
        return False
    kind = strategies()[body["strategy"]].parameters_type
    old, new = (parse_parameters(kind, each, "") for each in (audit.parameters, body["parameters"]))
    fields = ("audit_type", "scope", "interval", "auto_trigger")
    return old == new and all((getattr(audit, f) or None) == (body.get(f) or None) for f in fields)


def _opened() -> datetime:
    try:
        opened = datetime.fromisoformat(opened_at())
    except ValueError:
        return now()
    return opened if opened.tzinfo else now()
