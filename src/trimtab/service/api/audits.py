"""Audits, and the webhook that triggers one."""

from datetime import UTC, datetime
from typing import Any

import msgspec

from trimtab.errors import InputError
from trimtab.service.api import definitions
from trimtab.service.api.bodies import Body, Line, Name, Patch, patched
from trimtab.service.api.errors import ApiError, refused_transition, shown, undeletable
from trimtab.service.api.listing import lists, stored, stored_page
from trimtab.service.api.names import offered
from trimtab.service.api.routes import Call, Fields, Routes
from trimtab.service.api.versions import FIELD_SINCE, require_version
from trimtab.service.engine.audits.schedule import check_interval
from trimtab.service.goals import strategies, strategy_for
from trimtab.service.store.columns import now
from trimtab.service.store.history import Verb, record_event
from trimtab.service.store.states import ACTIVE, AuditType, State
from trimtab.service.store.tables import Audit, AuditTemplate
from trimtab.strategies.balance.workload_balance import WorkloadBalance
from trimtab.strategies.parameters import parse_parameters

routes = Routes()
_ONE = "/v1/audits/{identity}"
_BRIEF = ("audit_type", "state", "interval", "auto_trigger", "next_run_time")
_TIMES = ("start_time", "end_time")
_DETAIL = ("hostname", "force", "status_message", *_TIMES)
_NEXT_STATES: dict[str, tuple[State, ...]] = {
    State.PENDING: (State.ONGOING, State.CANCELLED),
    State.ONGOING: (State.SUCCEEDED, State.FAILED, State.CANCELLED, State.SUSPENDED),
    State.SUSPENDED: (State.ONGOING, State.CANCELLED),
}
_BEGUN = State.PENDING, State.ONGOING
_VERBS: dict[str, Verb] = {
    State.CANCELLED: "cancelled",
    State.SUSPENDED: "paused",
    State.ONGOING: "resumed",
    State.PENDING: "resumed",
}


class _Settable(Body, kw_only=True):
    name: Name | None = None
    goal: str | None = None
    strategy: str | None = None
    parameters: dict[str, Any] | None = None
    scope: list[Any] | None = None
    interval: Line | int | None = None
    start_time: str | None = None
    end_time: str | None = None
    auto_trigger: bool | None = None
    force: bool | None = None


class NewAudit(_Settable, kw_only=True):
    """The body of a request that creates an audit."""

    audit_type: AuditType
    audit_template_uuid: str | None = None


class _Patchable(_Settable, kw_only=True):
    state: str


@lists(routes, "audits", "audit", (*definitions.BRIEF, *_BRIEF), *definitions.FILTERS, "state")
def _audits(call: Call) -> list[Fields]:
    conditions = definitions.definition_filters(call, Audit)
    if "state" in call.query:
        conditions.append(Audit.state == call.query["state"].upper())
    keys = definitions.definition_sort_keys(Audit, *_BRIEF, *_DETAIL)
    return [_fields(call, audit) for audit in stored_page(call, Audit, keys, conditions)]


@routes("GET", _ONE, "audit:get")
def show_audit(call: Call, identity: str) -> Fields:
    """Show an audit."""
    with call.store.reading() as session:
        return _fields(call, stored(session, Audit, identity))


@routes("POST", "/v1/audits", "audit:create", body=NewAudit, status=201)
def create_audit(call: Call) -> Fields:
    """Create an audit, from a goal or from a template."""
    body: NewAudit = call.body
    given = {k: v for k, v in msgspec.structs.asdict(body).items() if v is not None}
    if bool(body.goal) == bool(body.audit_template_uuid):
        raise InputError("Give either a goal or an audit_template_uuid.")
    if body.audit_type == AuditType.ONESHOT:
        for name in {"interval", *_TIMES} & given.keys():
            raise InputError(f"Only a CONTINUOUS audit takes {name}.")
    if body.audit_type == AuditType.EVENT:  # Watcher accepts these, and never reads them.
        given = {name: value for name, value in given.items() if name not in ("interval", *_TIMES)}
    if body.audit_template_uuid:
        template = _template(call, body.audit_template_uuid)
        given = _over(template, given)
        label = template.name
    else:
        label = offered("goal", given["goal"])
    audit = Audit(audit_type=body.audit_type.value, parameters={})
    _revise(call, audit, given)
    if not audit.name:
        stamp = f"{now():%Y-%m-%dT%H:%M:%S.%f}"
        definitions.revise(audit, {"name": f"{(audit.strategy or label)[:36]}-{stamp}"})
    with call.store.writing() as session:
        definitions.save(session, audit)
        record_event(session, call.actor, "created", audit, _gist(audit))
    return _fields(call, audit)


@routes("PATCH", _ONE, "audit:update", body=Patch)
def update_audit(call: Call, identity: str) -> Fields:
    """Change an audit, or its state."""
    changes = patched(call.body, _Patchable, required=("name", "goal", "state"))
    with call.store.writing() as session:
        audit = stored(session, Audit, identity, lock=True)
        if (state := changes.get("state", audit.state)) != audit.state:
            if state not in next_states(audit):
                raise refused_transition(audit.state, state)
            detail = f"{audit.state} -> {state}"
            verb = "started" if (audit.state, state) == _BEGUN else _VERBS.get(state, "changed")
            record_event(session, call.actor, verb, audit, detail)
            audit.state, audit.next_run_time = state, None
        before = definitions.settings_of(audit)
        _revise(call, audit, changes)
        definitions.save(session, audit)
        definitions.record_changes(session, call, audit, before)
    return _fields(call, audit)


@routes("DELETE", _ONE, "audit:delete", status=204)
def delete_audit(call: Call, identity: str) -> None:
    """Delete an audit that is not running. Its plans stay."""
    with call.store.writing() as session:
        audit = stored(session, Audit, identity, lock=True)
        if audit.state in ACTIVE:
            raise undeletable(audit.state)
        record_event(session, call.actor, "deleted", audit)
        session.delete(audit)


@routes("POST", "/v1/webhooks/{identity}", "webhook:trigger", body=Any, status=202)
def trigger_audit(call: Call, identity: str) -> None:
    """Run an EVENT audit. Triggers that come while it runs make one more run."""
    with call.store.writing() as session:
        audit = stored(session, Audit, identity, lock=True)
        if audit.audit_type != AuditType.EVENT:
            raise InputError(f"A webhook runs an EVENT audit, and this is {audit.audit_type}.")
        if audit.state in (State.CANCELLED, State.SUSPENDED):
            raise InputError(f"The audit is {audit.state}, so a webhook cannot run it.")
        if audit.triggered_at is None:  # Triggers that wait together make one run, and one event.
            record_event(session, call.actor, "triggered", audit)
        audit.triggered_at = now()


def _gist(audit: Audit) -> str:
    starts = "; its plans start by themselves" if audit.auto_trigger else ""
    return f"{audit.audit_type}, {audit.strategy or audit.goal}{starts}"


def next_states(audit: Audit) -> tuple[State, ...]:
    """Watcher's, and those by which an audit that repeats is paused or stopped between runs."""
    usual, is_event = _NEXT_STATES.get(audit.state, ()), audit.audit_type == AuditType.EVENT
    if audit.audit_type != AuditType.ONESHOT and audit.state == State.PENDING:
        return *usual, State.SUSPENDED
    if is_event and audit.state in (State.SUCCEEDED, State.FAILED):
        return State.SUSPENDED, State.CANCELLED
    if is_event and audit.state == State.SUSPENDED:
        return *usual, State.PENDING  # ONGOING would run it at once.
    return usual


def _template(call: Call, identity: str) -> AuditTemplate:
    with call.store.reading() as session:
        try:
            return stored(session, AuditTemplate, identity)
        except ApiError as error:
            raise InputError(str(error)) from None


def _over(template: AuditTemplate, given: Fields) -> Fields:
    scope = given.get("scope", template.scope)
    if template.scope and scope != template.scope:  # It could widen what the template excludes.
        raise InputError("The template has a scope, so the audit cannot have another.")
    strategy = given.get("strategy") and offered("strategy", given["strategy"], 400)
    defaults = template.parameters if strategy in (None, "", template.strategy) else {}
    own, is_balancing = given.get("parameters", {}), template.strategy == WorkloadBalance.name
    return given | {
        "scope": scope,
        "goal": template.goal,
        "strategy": strategy or template.strategy,
        "parameters": _overlaid(defaults, own) if is_balancing else defaults | own,
    }


def _overlaid(earlier: Fields, later: Fields) -> Fields:
    """Parameters of `workload_balance`, where `thresholds` replaces `metrics` and `threshold`."""
    replaced = ("metrics", "threshold") if later.get("thresholds") else ()
    return {name: value for name, value in earlier.items() if name not in replaced} | later


def _revise(call: Call, audit: Audit, changes: Fields) -> None:
    before = audit.strategy
    definitions.revise(audit, changes)
    if {"goal", "strategy", "parameters"} & changes.keys():
        kept = audit.parameters if audit.strategy == before else {}
        given = changes.get("parameters", kept) or {}
        if audit.strategy == WorkloadBalance.name:
            changed = {name: value for name, value in given.items() if value != kept.get(name)}
            if changed.get("thresholds"):  # The stored audit repeats the first of the old ones.
                given = _overlaid(given, changed)
        audit.parameters = _parameters(audit, given)
    for name in {"auto_trigger", "force"} & changes.keys():
        setattr(audit, name, bool(changes[name]))
    for name in changes.keys() & _TIMES:
        require_version(call.version, FIELD_SINCE[name], name)
        setattr(audit, name, _moment(name, changes[name]))
    if audit.start_time and audit.end_time and audit.end_time <= audit.start_time:
        raise InputError("end_time must come after start_time.")
    if "interval" in changes:
        audit.interval = None if changes["interval"] is None else str(changes["interval"])
        if audit.interval is not None:
            check_interval(audit.interval)
    if audit.audit_type == AuditType.CONTINUOUS and audit.interval is None:
        raise InputError("A CONTINUOUS audit needs an interval: seconds, or a cron line.")
    if {"interval", "start_time"} & changes.keys():
        audit.next_run_time = None  # The engine works it out.


def _parameters(audit: Audit, given: Fields) -> Fields:
    """With the defaults filled in, if a strategy is named."""
    definitions.require_strategy_for(given, audit)
    name = audit.strategy or strategy_for(offered("goal", audit.goal, 400), None)
    kind = strategies()[offered("strategy", name, 400)].parameters_type
    filled: Fields = msgspec.json.decode(msgspec.json.encode(parse_parameters(kind, given, name)))
    return filled if audit.strategy else {}


def _moment(name: str, text: str | None) -> datetime | None:
    """As in Watcher, a time without an offset is the server's."""
    try:
        moment = None if text is None else datetime.fromisoformat(text).astimezone(UTC)
        if moment and not 1970 <= moment.year < 9000:
            raise ValueError
    except (ValueError, OverflowError, OSError):
        example = "2030-01-31T22:00:00+00:00"
        raise InputError(f"{name} must be a time such as {example}, not {shown(text)}.") from None
    return moment


def _fields(call: Call, audit: Audit) -> Fields:
    own = {name: getattr(audit, name) for name in (*_BRIEF, *_DETAIL, "parameters")}
    for name in (*_TIMES, "next_run_time"):  # Watcher gives these three in UTC with no offset.
        own[name] = own[name] and own[name].replace(tzinfo=None).isoformat()
    return call.in_version(definitions.definition_fields(call, audit) | own)
