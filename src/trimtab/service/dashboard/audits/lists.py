"""Audits: the list, one with its plans, and a form for a one-shot audit."""

import msgspec
from flask import Blueprint, Response, request, url_for

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.report.html.about import scope_text
from trimtab.service.api.audits import create_audit
from trimtab.service.api.errors import ApiError, shown
from trimtab.service.api.listing import stored
from trimtab.service.api.names import offered
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.dashboard.paging import slice_of
from trimtab.service.dashboard.search import audit_search, query
from trimtab.service.goals import strategies
from trimtab.service.store.tables import ActionPlan, Audit
from trimtab.strategies.parameters import describe

pages = Blueprint("audits", __name__)
_FIELDS = ("name", "strategy", "parameters")


@pages.get("/audits")
def audit_list() -> Response:
    page_request.require("audit:get_all", "audit:detail")
    found = audit_search()
    audits = slice_of(Audit, *found.conditions, order=[*found.order, Audit.id.desc()])
    return page("audits.html", audits=audits, query=query())


@pages.get("/audits/<identity>")
def audit_page(identity: str) -> Response:
    page_request.require("audit:get")
    with page_request.store.reading() as session:
        audit = stored(session, Audit, identity)
    may_list = page_request.may("action_plan:get_all") and page_request.may("action_plan:detail")
    return page(
        "audit.html",
        audit=audit,
        plans=slice_of(ActionPlan, ActionPlan.audit_uuid == audit.uuid) if may_list else None,
        parameters=[(name, _typed(value)) for name, value in audit.parameters.items()],
        scope=_scope(audit),
        typed_scope=_typed(audit.scope) if audit.scope else None,
    )


@pages.get("/new-audit")
def audit_form() -> Response:
    return _form({"name": "", "strategy": "workload_balance", "parameters": ""})


@pages.post("/new-audit")
def create() -> Response:
    page_request.require("audit:create")
    typed = {name: request.form.get(name, "").strip() for name in _FIELDS}
    try:
        strategy = offered("strategy", typed["strategy"], 400)
        body = {
            "audit_type": "ONESHOT",
            "name": typed["name"] or None,
            "goal": strategies()[strategy].goal,
            "strategy": strategy,
            "parameters": _parameters(typed["parameters"]),
        }
        made = page_request.perform(create_audit, body)
    except (InputError, ApiError) as error:
        return _form(typed, error.status if isinstance(error, ApiError) else 400, str(error))
    return go_to(url_for("audits.audit_page", identity=made["uuid"]))


def _form(typed: dict[str, str], status: int = 200, refusal: str | None = None) -> Response:
    page_request.require("audit:create")
    known = {
        name: ((kind.__doc__ or "").strip().partition("\n")[0], describe(kind.parameters_type))
        for name, kind in strategies().items()
    }
    return page("new_audit.html", status, typed=typed, refusal=refusal, strategies=known)


def _parameters(text: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for number, line in enumerate(text.splitlines(), 1):
        name, equals, value = map(str.strip, line.partition("="))
        if line.strip() and not (name and equals):
            raise InputError(f"Line {number}: expected NAME=VALUE, not {shown(line)}.")
        if name and found.setdefault(name, value) != value:
            raise InputError(f"Line {number}: {shown(name)} is given twice.")
    return found


def _scope(audit: Audit) -> str:
    try:
        return scope_text(parse_scope(audit.scope))
    except InputError as error:
        return f"it cannot be read ({error})."


def _typed(value: object) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
