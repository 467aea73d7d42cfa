"""The form that creates, copies or edits an audit, with its preview."""

from datetime import UTC, datetime
from itertools import islice
from typing import Any, NamedTuple

from flask import Blueprint, Response, request, url_for
from werkzeug.datastructures import MultiDict

from trimtab.errors import InputError
from trimtab.formats.scope_file import parse_scope
from trimtab.model.scope import Selection
from trimtab.report.html.about import scope_text
from trimtab.service.api.audits import update_audit
from trimtab.service.api.errors import ApiError, shown
from trimtab.service.api.names import offered
from trimtab.service.dashboard.audits.creation import await_plan, created_once
from trimtab.service.dashboard.audits.lists import audit_named, is_editable
from trimtab.service.dashboard.audits.outlook import automation_hold, coming_runs
from trimtab.service.dashboard.audits.parameter_fields import (
    fields_of,
    given_parameters,
    typed_parameters,
)
from trimtab.service.dashboard.audits.scope_fields import given_scope, pickers, typed_scope
from trimtab.service.dashboard.cloud.view import CloudView, current_cloud
from trimtab.service.dashboard.page_request import go_to, page, page_request
from trimtab.service.goals import strategies, strategy_for
from trimtab.service.store.states import AuditType
from trimtab.service.store.tables import Audit
from trimtab.strategies.balance.workload_balance import WorkloadBalance
from trimtab.strategies.parameters import parse_parameters

pages = Blueprint("audit_form", __name__)
Form = MultiDict[str, str]
_TIMES = {"start_time": "From", "end_time": "Until"}
_RUNS_SHOWN = 3


class Preview(NamedTuple):
    """What an audit would cover, and when it would run."""

    scope: str
    counts: tuple[int, int, int] | None  # Hosts, their guests, and those of them that must stay.
    warnings: list[str]
    runs: list[datetime]
    hold: str | None


@pages.get("/new-audit")
def new_form() -> Response:
    page_request.require("audit:create")
    if original := request.args.get("like"):
        form = _typed(audit_named(original))
        form["name"] = ""
        return _page(form)
    strategy = offered("strategy", request.args.get("strategy", WorkloadBalance.name))
    return _page(MultiDict({"strategy": strategy}))


@pages.post("/new-audit")
def create() -> Response:
    page_request.require("audit:create")
    return _submit(MultiDict(request.form), None)


@pages.route("/audits/<identity>/edit", methods=["GET", "POST"])
def edit(identity: str) -> Response:
    page_request.require("audit:update")
    if not is_editable(audit := audit_named(identity)):
        return go_to(url_for("audits.audit_page", identity=audit.uuid, late=1))
    stored = _typed(audit)
    if request.method != "POST":
        return _page(stored, audit)
    form = MultiDict(request.form)
    form["strategy"], form["audit_type"] = stored["strategy"], stored["audit_type"]
    return _submit(form, audit)


def _submit(form: Form, audit: Audit | None) -> Response:
    try:
        body = _body(form)
        preview = _preview(body)
        if form.get("do") == "preview":
            return _page(form, audit, preview=preview)
        if form.get("do") == "try":
            trial = {name: body[name] for name in ("strategy", "parameters", "scope")}
            label = f"Trial of {body['name'] or body['strategy']}"
            return await_plan(created_once(label, trial | {"audit_type": AuditType.ONESHOT}))
        uuid = _update(audit, body) if audit else created_once(body["strategy"], body)
    except (InputError, ApiError) as error:
        return _page(form, audit, error.status if isinstance(error, ApiError) else 400, str(error))
    return go_to(url_for("audits.audit_page", identity=uuid))


def _update(audit: Audit, body: dict[str, Any]) -> str:
    """Only what differs is sent, so that an edit of the name does not restart the timetable."""
    before = _body(_typed(audit))
    changes = {name: value for name, value in body.items() if value != before[name]}
    if "parameters" in changes:
        changes["strategy"] = body["strategy"]  # The audit may have named only its goal.
    if "name" in changes and not changes["name"]:
        raise InputError("The audit needs a name.")
    patch = [
        {"op": "remove", "path": f"/{name}"}
        if value is None
        else {"op": "replace", "path": f"/{name}", "value": value}
        for name, value in changes.items()
    ]
    if patch:
        page_request.perform(update_audit, patch, identity=audit.uuid)
    return audit.uuid


def _typed(audit: Audit) -> Form:
    """The form's fields for a stored audit."""
    strategy = offered("strategy", strategy_for(audit.goal, audit.strategy), 400)
    values = dict(audit.parameters)
    if strategy == WorkloadBalance.name and values.get("thresholds"):  # These two repeat it.
        values = {k: v for k, v in values.items() if k not in ("metrics", "threshold")}
    times = {name: getattr(audit, name) for name in _TIMES}
    typed = {
        "name": audit.name,
        "strategy": strategy,
        "audit_type": audit.audit_type,
        "interval": audit.interval or "",
        "auto_trigger": "true" if audit.auto_trigger else "",
        **{name: f"{time:%Y-%m-%dT%H:%M:%S}" for name, time in times.items() if time},
        **typed_parameters(fields_of(strategies()[strategy].parameters_type), values),
    }
    return MultiDict([*typed.items(), *typed_scope(audit.scope)])


def _body(form: Form) -> dict[str, Any]:
    """As the API takes it, but for the goal. Raises InputError and ApiError."""
    strategy = offered("strategy", form.get("strategy", "").strip(), 400)
    kind = strategies()[strategy].parameters_type
    body: dict[str, Any] = {
        "name": form.get("name", "").strip() or None,
        "strategy": strategy,
        "audit_type": form.get("audit_type", AuditType.ONESHOT),
        "auto_trigger": bool(form.get("auto_trigger")),
        "parameters": given_parameters(fields_of(kind), form),
        "scope": given_scope(form),
    }
    if body["audit_type"] == AuditType.CONTINUOUS:
        if not (interval := form.get("interval", "").strip()):
            raise InputError("A continuous audit needs an interval: seconds, or a cron line.")
        body |= {"interval": interval, **{name: _time(form, name) for name in _TIMES}}
    return body


def _time(form: Form, name: str) -> str | None:
    if not (text := form.get(name, "").strip()):
        return None
    try:
        time = datetime.fromisoformat(text)
        if not 1970 <= time.year < 9000:
            raise ValueError
    except ValueError:
        example = "2030-01-31T22:00"
        raise InputError(
            f"{_TIMES[name]}: expected a time such as {example}, not {shown(text)}."
        ) from None
    return (time if time.tzinfo else time.replace(tzinfo=UTC)).isoformat()


def _preview(body: dict[str, Any]) -> Preview:
    """Raises InputError for what would make the audit fail."""
    kind = strategies()[body["strategy"]]
    parse_parameters(kind.parameters_type, body["parameters"], body["strategy"])
    scope, counts, warnings, runs = parse_scope(body["scope"]), None, [], []
    if cloud := _cloud():
        selection = Selection(scope, cloud.cluster)
        guests = [each for each in cloud.snapshot.instances if each.host in selection.hosts]
        counts = len(selection.hosts), len(guests), sum(map(selection.excludes, guests))
        warnings = selection.warnings
    if "interval" in body:
        start, end = (body[name] and datetime.fromisoformat(body[name]) for name in _TIMES)
        if start and end and end <= start:
            raise InputError("“Until” must come after “From”.")
        runs = list(islice(coming_runs(body["interval"], start, end), _RUNS_SHOWN))
    hold = automation_hold() if body["auto_trigger"] else None
    return Preview(scope_text(scope), counts, warnings, runs, hold)


def _cloud() -> CloudView | None:
    return current_cloud() if page_request.sees_cloud else None


def _page(
    form: Form,
    audit: Audit | None = None,
    status: int = 200,
    refusal: str | None = None,
    preview: Preview | None = None,
) -> Response:
    name = form["strategy"] if form.get("strategy") in strategies() else WorkloadBalance.name
    return page(
        "new_audit.html",
        status,
        form=form,
        audit=audit,
        strategy=name,
        summaries={
            n: (k.__doc__ or "").strip().partition("\n")[0] for n, k in strategies().items()
        },
        fields=fields_of(strategies()[name].parameters_type),
        pickers=pickers(_cloud(), form),
        limits=page_request.settings.automation,
        refusal=refusal,
        preview=preview,
    )
