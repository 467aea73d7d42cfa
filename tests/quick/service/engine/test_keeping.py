"""The data model, kept snapshots, and purging."""

import json
from pathlib import Path

import pytest

from trimtab.cli.inputs import Inputs
from trimtab.cli.kept import snapshot_of_plan
from trimtab.errors import CloudError, InputError, MetricsError
from trimtab.service.engine.data_model.notifications import Changes, Inbox
from trimtab.service.engine.queries import data_model, kept_snapshot, strategy_state
from trimtab.service.store.tables import Action, DocumentPart, JournalEntry

SAMPLES = Path(__file__).parents[4] / "tools/lab/samples/notifications"
DAY = 86400


def status_of(service, name):
    return next(host.status for host in data_model(service.store).hosts if host.name == name)


def test_with_no_bus_the_model_is_polled_and_now_and_then_read_whole(service):
    assert data_model(service.store) is None
    service.tick()
    service.fake_cloud.set_service("b", False)
    service.tick(299)
    assert status_of(service, "b") == "enabled"
    service.tick(1)
    assert status_of(service, "b") == "disabled"
    service.tick(3300)
    assert service.reads == [True, False, True]


def test_a_keeper_that_thaws_does_not_go_on_from_what_it_knew(service):
    service.tick()
    service.clock.sleep(31)
    service.new_engine("two").tick()
    service.fake_cloud.set_service("b", False)
    service.tick()
    assert status_of(service, "b") == "disabled"


@pytest.mark.parametrize("path", sorted(SAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_each_of_novas_messages_says_what_to_read_again(path):
    inbox, message = Inbox(), json.loads(path.read_text())
    getattr(inbox, message["priority"].lower())(
        {}, "", message["event_type"], message["payload"], {}
    )
    data = message["payload"]["nova_object.data"]
    expected = {
        "aggregate": Changes(aggregates=True),
        "server_group": Changes(groups=True),
        "service": Changes(hosts={"compute-2"}),
        "instance": Changes(guests={data.get("uuid")}, hosts={data.get("host")}),
        "compute_task": Changes(guests={data.get("instance_uuid")}),
    }
    assert (inbox.take(), inbox.take()) == (expected[path.name.split(".")[0]], Changes())


@pytest.mark.parametrize("payload", [None, "text", {}, {"nova_object.data": {"uuid": []}}])
def test_a_message_of_another_form_is_ignored(payload):
    inbox = Inbox()
    inbox.info({}, "", "instance.update", payload, {})
    assert not inbox.take()


def test_a_strategys_state_says_what_is_missing(service):
    def state():
        rows = strategy_state(service.store, "workload_balance")
        return {row["type"]: (row["state"], row["comment"]) for row in rows}

    service.fail("snapshot", CloudError("Nova: no answer"))
    service.tick()
    assert state()["CDM"] == ([{"compute_model": "not available"}], "Not read yet. Nova: no answer")
    service.fail("measure", MetricsError("no samples"))
    service.tick(10)
    assert state()["Datasource"] == ("the fake cloud: not available", "no samples")
    assert state()["Metrics"][0] == [{"instance_cpu_usage": "not available"}]
    service.tick(300)
    assert state()["Metrics"][0] == [{"instance_cpu_usage": "available"}]


def test_explain_is_given_the_cloud_as_the_plan_saw_it(service, tmp_path):
    service.start(plan := service.moving(("a1", "a", "b")))
    service.tick()
    config = tmp_path / "trimtab.conf"
    config.write_text(f"[database]\nconnection = {service.store.engine.url}")
    kept = snapshot_of_plan(Inputs(Path(plan.uuid), config=config))
    assert (kept.instances[0].id, kept.instances[0].host, service.host_of("a1")) == ("a1", "a", "b")
    with pytest.raises(InputError, match="give the service's --config"):
        snapshot_of_plan(Inputs(Path(plan.uuid)))
    with pytest.raises(InputError, match="has no action plan"):
        snapshot_of_plan(Inputs(Path(plan.audit_uuid), config=config))


def test_snapshots_and_then_records_are_purged_but_nothing_that_can_still_run(service):
    service.start(plan := service.moving(("a1", "a", "b")))
    service.tick()
    spent = service.audit(state="FAILED")
    kept = [
        service.audit(audit_type="EVENT", state="SUCCEEDED"),
        service.audit(audit_type="CONTINUOUS", state="SUSPENDED", interval="60"),
    ]
    service.tick(2 * DAY)
    assert kept_snapshot(service.store, plan.uuid).hosts
    service.tick(2 * DAY)
    with pytest.raises(InputError, match="was purged"):
        kept_snapshot(service.store, plan.uuid)
    assert service.fresh(spent) and service.actions(plan)
    service.tick(27 * DAY)
    assert not (service.fresh(plan) or service.fresh(spent))
    assert not (service.store.find(Action) or service.store.find(JournalEntry))
    assert {part.subject for part in service.store.find(DocumentPart)} == {"cloud"}
    assert all(map(service.fresh, kept))
