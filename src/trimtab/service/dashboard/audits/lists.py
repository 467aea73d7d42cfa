"""The list of audits, an audit's page, and its buttons."""

from flask import Blueprint, Response, request, url_for

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.report.html.about import scope_text, settings
from trimtab.service.api.audits import next_states, trigger_audit, update_audit
from trimtab.service.api.errors import ApiError
from trimtab.service.api.listing import stored
from trimtab.service.dashboard.audits.outlook import outlooks
from trimtab.service.dashboard.history import recent_events
from trimtab.service.dashboard.page_request import becoming, go_to, page, page_request
from trimtab.service.dashboard.paging import slice_of
from trimtab.service.dashboard.search import audit_search, query
from trimtab.service.engine.hot import REPEATS
from trimtab.service.goals import strategies
from trimtab.service.store.states import ACTIVE, AuditType, State
from trimtab.service.store.tables import ActionPlan, Audit

pages = Blueprint("audits", __name__)


@pages.get("/audits")
def audit_list() -> Response:
    page_request.require("audit:get_all", "audit:detail")
    found = audit_search()  # Those that repeat must not sink under the one-shot audits.
    audits = slice_of(
        Audit, *found.conditions, order=[*found.order, REPEATS.desc(), Audit.id.desc()]
    )
    return page("audits.html", audits=audits, outlooks=outlooks(audits.rows), query=query())


@pages.get("/audits/<identity>")
def audit_page(identity: str) -> Response:
    audit = audit_named(identity)
    may_list = page_request.may("action_plan:get_all") and page_request.may("action_plan:detail")
    plans = slice_of(ActionPlan, ActionPlan.audit_uuid == audit.uuid) if may_list else None
    if request.args.get("follow") and plans and plans.rows:
        return go_to(url_for("plans.plan_page", identity=plans.rows[0].uuid))
    base = (page_request.settings.api.public_endpoint or request.url_root).rstrip("/")
    return page(
        "audit.html",
        audit=audit,
        plans=plans,
        outlook=outlooks([audit])[audit.uuid],
        next_states=next_states(audit),
        is_editable=is_editable(audit),
        is_offered=audit.strategy in (None, *strategies()),
        webhook=f"{base}/v1/webhooks/{audit.uuid}" if audit.audit_type == AuditType.EVENT else None,
        parameters=settings(audit.parameters),
        scope=_scope(audit),
        events=recent_events(audit=audit.uuid),
        is_late="late" in request.args,
        is_followed="follow" in request.args,
    )


@pages.get("/audits/<identity>/stop")
def stop_question(identity: str) -> Response:
    page_request.require("audit:update")
    audit = audit_named(identity)
    if State.CANCELLED not in next_states(audit):
        return _back(identity, is_late=True)
    own = ActionPlan.audit_uuid == audit.uuid, ActionPlan.state.in_(ACTIVE)
    return page("stop_audit.html", audit=audit, running=page_request.store.find(ActionPlan, *own))


@pages.post("/audits/<identity>/<any(pause, resume, stop):verb>")
def set_state(identity: str, verb: str) -> Response:
    page_request.require("audit:update")
    audit = audit_named(identity)
    if verb == "resume" and audit.state != State.SUSPENDED:  # It may be the second of two clicks.
        return _back(identity, is_late=audit.state == State.CANCELLED)
    resumed = State.PENDING if audit.audit_type == AuditType.EVENT else State.ONGOING
    state = {"pause": State.SUSPENDED, "resume": resumed, "stop": State.CANCELLED}[verb]
    try:
        page_request.perform(update_audit, becoming(state), identity=audit.uuid)
    except ApiError as error:
        if error.status != 400:
            raise
        return _back(identity, is_late=True)
    return _back(identity)


@pages.post("/audits/<identity>/run")
def run_now(identity: str) -> Response:
    try:
        page_request.perform(trigger_audit, identity=identity)
    except InputError:
        return _back(identity, is_late=True)
    return _back(identity)


def audit_named(identity: str) -> Audit:
    page_request.require("audit:get")
    with page_request.store.reading() as session:
        return stored(session, Audit, identity)


def is_editable(audit: Audit) -> bool:
    """Whether it repeats, and has not ended for good."""
    return audit.audit_type != AuditType.ONESHOT and State.CANCELLED in next_states(audit)


def _back(identity: str, *, is_late: bool = False) -> Response:
    return go_to(url_for("audits.audit_page", identity=identity, late=1 if is_late else None))


def _scope(audit: Audit) -> str:
    try:
        return scope_text(parse_scope(audit.scope))
    except InputError as error:
        return f"it cannot be read ({error})."
