"""Watcher's notifications, as a webhook gets them.

`watcher_payloads.json` lists the fields of each payload in Watcher 17.0.0. `?` allows null.
"""

import json
import time
from datetime import timedelta
from pathlib import Path

import pytest

from tests.support.stored_records import Api, replacing
from tests.support.webhooks import Webhook
from trimtab.config.engine_settings import NotificationOptions
from trimtab.errors import CloudError
from trimtab.service.engine.loop import in_a_thread
from trimtab.service.store.tables import OutboxMessage

PAYLOADS = json.loads(Path(__file__).with_name("watcher_payloads.json").read_text())


@pytest.fixture
def hook():
    with Webhook() as hook:
        yield hook


@pytest.fixture
def service(cloud, serve, hook):
    cloud.guest("bad", "a", metadata={"lab:fail": "rollback"})
    return serve(notifications=NotificationOptions(webhook_url=hook.url, webhook_token="t0ken"))


def checked(payload):
    """Its data, which must have Watcher's fields at every depth."""
    data = payload["watcher_object.data"]
    fields = PAYLOADS[
        f"{payload['watcher_object.name']} {payload['watcher_object.version']}"
    ].split()
    assert set(data) == {name.rstrip("?") for name in fields}
    assert all(f"{name}?" in fields for name, value in data.items() if value is None)
    is_nested = lambda value: isinstance(value, dict) and "watcher_object.data" in value  # noqa: E731
    return {name: checked(value) if is_nested(value) else value for name, value in data.items()}


def news(service, hook):
    """What has come since the last call: each message's type, with its data."""
    service.tick()
    found = [(each["event_type"], checked(each["payload"])) for each in hook.received]
    for each in hook.received:
        assert (each["priority"] == "ERROR") == each["event_type"].endswith(".error")
        assert each["publisher_id"] == "infra-optim:one"
    assert len({each["message_id"] for each in hook.received}) == len(found)
    hook.received.clear()
    return found


def brief(messages):
    return [f"{event} {data['state']}" for event, data in messages]


def test_an_audit_and_its_plan_are_told_from_creation_to_deletion(service, hook):
    plan, api = service.moving(("a1", "a", "b")), Api(service.store)
    assert brief(news(service, hook)) == [
        "audit.create PENDING",
        "audit.update ONGOING",
        "audit.strategy.start ONGOING",
        "audit.strategy.end ONGOING",
        "audit.planner.start ONGOING",
        "action_plan.create RECOMMENDED",
        "action.create PENDING",
        "audit.planner.end ONGOING",
        "audit.update SUCCEEDED",
    ]
    api("POST", f"/v1/action_plans/{plan.uuid}/start")
    assert api.refusal("DELETE", f"/v1/action_plans/{plan.uuid}")  # And so it tells nobody.
    assert brief(run := news(service, hook)) == [
        "action_plan.update PENDING",
        "action_plan.update ONGOING",
        "action_plan.execution.start ONGOING",
        "action.update ONGOING",
        "action.execution.start ONGOING",
        "action.update SUCCEEDED",
        "action.execution.end SUCCEEDED",
        "action_plan.update SUCCEEDED",
        "action_plan.execution.end SUCCEEDED",
    ]
    assert run[0][1]["state_update"]["old_state"] == "RECOMMENDED"
    assert run[6][1]["input_parameters"]["resource_id"] == "a1"
    api("DELETE", f"/v1/audits/{plan.audit_uuid}")
    api("DELETE", f"/v1/action_plans/{plan.uuid}")
    deleted = [f"{kind}.delete DELETED" for kind in ("audit", "action", "action_plan")]
    assert brief(news(service, hook)) == deleted
    assert hook.tokens == {"Bearer t0ken"} and not service.store.find(OutboxMessage)


def test_failures_are_errors_with_their_cause(service, hook):
    service.start(service.moving(("bad", "a", "b")))
    service.tick()
    service.fail("snapshot", CloudError("Nova: no answer"))
    service.audit()
    errors = {e: data["fault"] for e, data in news(service, hook) if e.endswith(".error")}
    assert (
        len(errors) == 3
        and errors["audit.strategy.error"]["exception_message"] == "Nova: no answer"
    )
    for kind in ("action", "action_plan"):
        assert "rolled back" in errors[f"{kind}.execution.error"]["exception_message"]


def test_skipping_and_cancelling_are_told(service, hook):
    plan = service.moving(("a1", "a", "b"), ("a2", "a", "b"), ("a3", "a", "b"))
    api = Api(service.store)
    api("PATCH", f"/v1/actions/{service.actions(plan)[2].uuid}", replacing(state="SKIPPED"))
    service.start(plan)
    path = f"/v1/action_plans/{plan.uuid}"
    service.after(5, lambda: api("PATCH", path, replacing(state="CANCELLING")))
    told = brief(news(service, hook))
    assert "action.update SKIPPED" in told
    assert [each for each in told if ".cancel." in each] == [
        "action_plan.cancel.start CANCELLING",
        "action.cancel.start CANCELLED",
        "action.cancel.end CANCELLED",
        "action_plan.cancel.end CANCELLED",
    ]


def test_a_receiver_that_fails_gets_everything_later_and_in_order(service, hook, caplog):
    hook.answer = lambda _: 503
    service.start(plan := service.moving(("a1", "a", "b")))
    service.tick()
    service.tick()
    assert service.fresh(plan).state == "SUCCEEDED"
    (first,) = {each["message_id"] for each in hook.received}
    assert "status 503" in caplog.text and "secret-path" not in caplog.text
    hook.received.clear()
    hook.answer = lambda message: 422 if message["event_type"] == "action.create" else 200
    service.tick(60)
    assert hook.received[0]["message_id"] == first and len(news(service, hook)) == 18


def test_a_receiver_that_never_answers_holds_up_no_plan(service, hook):
    def spawn(work):
        """Each piece of work ends before the next begins, unless it waits for the receiver."""
        ended, asked = [], len(hook.received)
        in_a_thread(lambda: ended.append(work()))
        while not (ended or len(hook.received) > asked):
            time.sleep(0.002)

    plan = service.moving(("a1", "a", "b"))
    hook.answer = lambda _: None
    hook.received.clear()
    service.engine = service.new_engine("one", spawn)
    service.start(plan)
    service.tick(60)
    service.start(second := service.moving(("c1", "c", "d")))
    service.tick()
    assert service.fresh(second).state == "SUCCEEDED"
    assert len({each["message_id"] for each in hook.received}) == 1


def test_the_webhook_gets_only_the_events_that_it_asks_for(serve, hook):
    events = ("action_plan.execution.*", "*.error")
    service = serve(notifications=NotificationOptions(webhook_url=hook.url, webhook_events=events))
    service.start(service.moving(("a1", "a", "b")))
    assert [event for event, _ in news(service, hook)] == [
        "action_plan.execution.start",
        "action_plan.execution.end",
    ]


def test_what_waits_for_a_day_is_dropped(service, hook):
    hook.answer = lambda _: 503
    service.audit(state="FAILED"), service.audit(state="FAILED")
    old, new = service.store.find(OutboxMessage)
    day_ago = old.created_at - timedelta(days=1)
    service.store.swap(OutboxMessage, OutboxMessage.id == old.id, created_at=day_ago)
    service.tick()
    assert [row.id for row in service.store.find(OutboxMessage)] == [new.id]


def test_with_no_receiver_nothing_is_queued(serve):
    service = serve()
    service.audit()
    assert not service.store.find(OutboxMessage)
