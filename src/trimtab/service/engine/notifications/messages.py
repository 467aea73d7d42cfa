"""Turn a queued change into notifications in Watcher's form, with the versions of Watcher 17."""

from collections.abc import Callable, Iterator
from datetime import datetime
from typing import Any
from uuid import UUID, uuid5

from trimtab.service.api.catalogue import display_name, parameters_schema
from trimtab.service.api.efficacy import efficacy_fields, specification
from trimtab.service.api.names import uuid_of
from trimtab.service.goals import strategies
from trimtab.service.store.states import State

Json = dict[str, Any]
_VERSIONS = {"Audit": "1.2", "ActionPlan": "1.2", "Action": "1.1"}
_STEPS_OF_A_PLAN: dict[tuple[str | None, str], str] = {
    (State.PENDING, State.ONGOING): "execution.start",
    (State.ONGOING, State.SUCCEEDED): "execution.end",
    (State.ONGOING, State.FAILED): "execution.error",
    (State.ONGOING, State.CANCELLING): "cancel.start",
    (State.ONGOING, State.CANCELLED): "cancel.end",
    (State.CANCELLING, State.CANCELLED): "cancel.end",
}
_STEPS_OF_AN_ACTION = {
    State.ONGOING: ("execution.start",),
    State.SUCCEEDED: ("execution.end",),
    State.FAILED: ("execution.error",),
    State.CANCELLED: ("cancel.start", "cancel.end"),
}
_NO_TIMES = dict.fromkeys(("created_at", "updated_at", "deleted_at"))


def notifications_of(change: Json, at: datetime) -> Iterator[Json]:
    """Each has oslo.messaging's envelope. One that is sent again has the same `message_id`."""
    for step in (change["change"], *_further_steps(change)):
        yield {
            "message_id": str(uuid5(UUID(change["id"]), step)),
            "publisher_id": f"infra-optim:{change['host']}",
            "event_type": f"{change['kind']}.{step}",
            "priority": "ERROR" if step.endswith(".error") else "INFO",
            "timestamp": f"{at:%Y-%m-%d %H:%M:%S.%f}",
            "payload": _payload(change, step, at),
        }


def _further_steps(change: Json) -> tuple[str, ...]:
    """The steps of running and cancelling that a change of state stands for."""
    old, new = change.get("old_state"), change["record"]["state"]
    if change["change"] != "update" or old == new:
        return ()
    if change["kind"] == "action_plan" and (old, new) in _STEPS_OF_A_PLAN:
        return (_STEPS_OF_A_PLAN[old, new],)
    if change["kind"] == "action" and change["parent"]["state"] in (
        State.ONGOING,
        State.CANCELLING,
    ):
        return _STEPS_OF_AN_ACTION.get(new, ())
    return ()


def _payload(change: Json, step: str, at: datetime) -> Json:
    record, noun = change["record"], change["kind"].title().replace("_", "")
    data = _FIELDS[noun](record, change["parent"])
    verb = step.partition(".")[0].title()
    if step == "update":
        states = {"old_state": change["old_state"], "state": record["state"]}
        states["status_message"] = record["status_message"]
        data["state_update"] = _versioned(f"{noun}StateUpdate", "1.1", states)
    elif step == "delete":
        data |= {"state": "DELETED", "deleted_at": _time(at.isoformat())}
    elif step != "create":
        reason = change.get("fault") or record["status_message"] or ""
        data["fault"] = _fault(reason) if step.endswith(".error") else None
        verb = "Action" if noun != "Action" and verb != "Cancel" else verb
    return _versioned(f"{noun}{verb}", _VERSIONS[noun], data)


def _versioned(name: str, version: str, data: Json) -> Json:
    return {
        "watcher_object.name": f"{name}Payload",
        "watcher_object.namespace": "watcher",
        "watcher_object.version": version,
        "watcher_object.data": data,
    }


def _time(text: str | None) -> str | None:
    return text and f"{datetime.fromisoformat(text):%Y-%m-%dT%H:%M:%SZ}"


def _common(record: Json) -> Json:
    times = {name: _time(record.get(name)) for name in _NO_TIMES}
    return {name: record.get(name) for name in ("uuid", "state", "status_message")} | times


def _terse_audit(audit: Json) -> Json:
    same = ("name", "audit_type", "parameters", "interval", "scope", "auto_trigger")
    return {
        **_common(audit),
        **{name: audit.get(name) for name in same},
        "goal_uuid": uuid_of("goal", audit["goal"]),
        "strategy_uuid": audit["strategy"] and uuid_of("strategy", audit["strategy"]),
        "next_run_time": _time(audit.get("next_run_time")),
    }


def _audit(audit: Json, _parent: None) -> Json:
    goal = _named("goal", audit["goal"], efficacy_specification=specification(audit["goal"]))
    strategy = audit["strategy"] and _strategy(audit["strategy"])
    return _terse_audit(audit) | {"goal": goal, "strategy": strategy}


def _terse_plan(plan: Json) -> Json:
    return {
        **_common(plan),
        "global_efficacy": efficacy_fields(plan["efficacy"])["global_efficacy"],
        "audit_uuid": plan["audit_uuid"],
        "strategy_uuid": uuid_of("strategy", plan["strategy"]),
    }


def _plan(plan: Json, audit: Json | None) -> Json:
    terse = _versioned("TerseAudit", "1.3", _terse_audit(audit or _deleted_audit(plan)))
    return _terse_plan(plan) | {"audit": terse, "strategy": _strategy(plan["strategy"])}


def _deleted_audit(plan: Json) -> Json:
    """Watcher's form needs an audit, and a plan can outlive its own."""
    kind = strategies().get(plan["strategy"])
    known = {"uuid": plan["audit_uuid"], "state": "DELETED", "strategy": plan["strategy"]}
    goal = kind.goal if kind else "unclassified"
    return known | {"goal": goal, "name": "", "audit_type": "", "auto_trigger": False}


def _action(action: Json, plan: Json) -> Json:
    return {
        **_common(action),
        **{name: action[name] for name in ("action_type", "input_parameters", "parents")},
        "action_plan_uuid": plan["uuid"],
        "action_plan": _versioned("TerseActionPlan", "1.2", _terse_plan(plan)),
    }


def _strategy(name: str) -> Json:
    schema = parameters_schema(name) if name in strategies() else {}
    return _named("strategy", name, parameters_spec=schema)


def _named(kind: str, name: str, **more: Any) -> Json:
    names = {"uuid": uuid_of(kind, name), "name": name, "display_name": display_name(name)}
    return _versioned(kind.title(), "1.0", names | more | _NO_TIMES)


def _fault(reason: str) -> Json:
    place = {"module_name": "trimtab", "function_name": "run", "exception": "TrimtabError"}
    return _versioned("Exception", "1.0", place | {"exception_message": reason})


_FIELDS: dict[str, Callable[[Json, Any], Json]] = {
    "Audit": _audit,
    "ActionPlan": _plan,
    "Action": _action,
}
