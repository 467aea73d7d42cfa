"""The service's engine on a real Nova, Gnocchi and RabbitMQ, driven by Watcher's own client."""

import os
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from msgspec.structs import replace

from tests.support.gnocchi import post_measures
from tests.support.lab import wait_for
from tests.support.loads import Load, stamps
from tests.support.served import Served, mariadb_database
from tests.support.watching import ended, fetch, new_audit, only_plan, until
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.service.engine.queries import data_model
from trimtab.service.store.changes import end_unstarted_plan
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade
from trimtab.service.store.states import State
from trimtab.service.store.tables import Action, ActionPlan, new_uuid

# From Watcher's manual for workload_balance.
TEMPLATE = "optimize audittemplate create at1 workload_balancing --strategy workload_balance"
REVIEWED = (
    "optimize audit create -a at1 -p threshold=26.0 -p period=310 -p metrics=instance_cpu_usage"
)
AUTOMATIC = (
    "optimize audit create -a at1 -p granularity=30 -p threshold=20 -p period=300 "
    "-p metrics=instance_cpu_usage --auto-trigger"
)


@pytest.fixture(scope="module")
def guests(lab):
    """They keep 9.6 of compute-1's 32 cores busy: 30%, and 7.5 points each."""
    ids = [lab.boot(f"web-{n}", "compute-1", flavor="m1.large", wait=False) for n in range(4)]
    for old in lab.gnocchi.get("/v1/resource/generic").json():  # Under other archive policies.
        lab.gnocchi.delete(f"/v1/resource/generic/{old['id']}")
    times, load = stamps(step=30), Load(4, 60, None)
    counts = [(at, load.cpu_seconds(at - times[0]) * 1e9) for at in times]
    post_measures(lab, {guest: {"cpu": counts} for guest in ids}, granularities=(30, 300))
    lab.wait(*ids)
    return ids


@pytest.fixture(scope="module")
def served(lab, guests, tmp_path_factory):
    """It never polls, so only a notification can change its data model."""
    extra = f"""
[DEFAULT]
nova_conf = {lab.nova_conf}
[applier]
poll_interval = 0.5
[coordination]
takeover_after = 3
[engine]
poll_interval = 86400
full_read_interval = 86400
[notifications]
transport_url = {lab.variables["LAB_TRANSPORT_URL"]}
"""
    with Served(tmp_path_factory.mktemp("served"), lab, extra) as served:
        wait_for(lambda: "Listening to Nova" in served.log.read_text(), "the listener")
        yield served
    log = served.log.read_text()
    assert "The engine has stopped" in log and lab.variables["OS_PASSWORD"] not in log


def created(served, line):
    done = served.openstack(*line.split())
    assert done.returncode == 0, done.stderr
    return re.search(r"\| UUID +\| (\S+)", done.stdout)[1]


def test_the_lines_of_watchers_manual(lab, guests, served):
    created(served, TEMPLATE)
    reviewed = only_plan(served, created(served, REVIEWED))
    (action,) = fetch(served, f"actions?action_plan_uuid={reviewed['uuid']}")["actions"]
    assert (reviewed["state"], action["action_type"]) == ("RECOMMENDED", "migrate")
    assert not lab.migrations()

    automatic = only_plan(served, created(served, AUTOMATIC))
    finished = ended(served, "action_plans", automatic["uuid"])
    assert finished["state"] == "SUCCEEDED", finished["status_message"]
    moved = {guest: host for guest in guests if (host := lab.host_of(guest)) != "compute-1"}
    assert len(moved) == 2
    assert [record["status"] for record in lab.migrations()] == ["completed"] * 2

    guest, host = moved.popitem()
    explained = lab.trimtab("explain", automatic["uuid"], guest, host, "--config", served.config)
    assert explained.returncode == 0, explained.stderr
    assert "compute-1" in explained.stdout and host in explained.stdout


def test_a_granularity_that_gnocchi_lacks(served):
    given = {"granularity": 60}
    audit = new_audit(served, "workload_balancing", "workload_balance", parameters=given)
    failed = ended(served, "audits", audit)
    assert failed["state"] == "FAILED"
    assert "no granularity of 60 seconds. It has 30, 300;" in failed["status_message"]


def test_notifications_keep_the_data_model_as_a_full_reading_would_find_it(lab, guests, served):
    def facts(snapshot):
        return (
            {host.name: (host.status, host.allocated) for host in snapshot.hosts},
            {
                guest.id: replace(guest, last_moved_at=None, last_move_seconds=None)
                for guest in snapshot.instances
            },
            snapshot.flavors,
            snapshot.aggregates,
            snapshot.server_groups,
        )

    def hosts_of_guests(reply):
        return {row.get("server_uuid"): row["node_hostname"] for row in reply["context"]}

    path = "data_model?data_model_type=compute"
    until(served, path, lambda reply: guests[0] in hosts_of_guests(reply))
    lab.aggregate("rack", ["compute-6"], {"ssd": "true"}, zone="east")
    lab.set_service("compute-5", status="disabled")
    newcomer = lab.boot("newcomer", "compute-4", group=lab.group("anti-affinity"))
    lab.delete(guests[0])
    until(served, path, lambda reply: hosts_of_guests(reply).get(newcomer) == "compute-4")
    wait_for(
        lambda: not lab.placement.get(f"/allocations/{guests[0]}").json()["allocations"],
        "the deleted guest's resources to be free",
    )
    truth = facts(read_cloud(connect("lab")))
    with closing(Store(served.database)) as store:
        wait_for(lambda: facts(data_model(store)) == truth, "the model to agree with the cloud")


def test_an_engine_that_dies_is_started_again(served):
    (engine,) = re.findall(r"The engine .* as process (\d+)", served.log.read_text())
    os.kill(int(engine), signal.SIGKILL)
    audit = new_audit(served, "dummy", "dummy")
    wait_for(lambda: served.log.read_text().count("as process") == 2, "another engine")
    assert only_plan(served, audit)["state"] == "RECOMMENDED"


def test_audits_that_withdraw_their_plans_side_by_side_do_not_deadlock_mariadb(lab):
    def run_again_and_again(store):
        older = new_uuid()
        for _ in range(20):
            with store.writing() as session:
                end_unstarted_plan(session, older, ["RECOMMENDED"], State.CANCELLED, "")
                older = new_uuid()
                session.add(ActionPlan(uuid=older, audit_uuid="", strategy="dummy"))
                session.flush()
                session.add_all(Action(plan_uuid=older, key=k, action_type="nop") for k in "abc")

    with mariadb_database(lab) as url, closing(Store(url)) as store:
        upgrade(store)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(run_again_and_again, [store] * 4))
        assert len(store.find(Action, Action.state == "CANCELLED")) == 4 * 19 * 3


def test_a_drain_that_leaves_a_locked_guest_and_a_latecomer_fails(lab, served):
    host = "compute-6"
    held = lab.boot("held", host)
    lab.act(held, "lock")
    given = {"maintenance_node": host}
    audit = new_audit(served, "cluster_maintaining", "host_maintenance", parameters=given)
    plan, late = only_plan(served, audit)["uuid"], lab.boot("late", host)
    assert served.call("POST", f"/v1/action_plans/{plan}/start").ok
    finished = ended(served, "action_plans", plan)
    verdict = finished["status_message"].splitlines()[0]
    assert finished["state"] == "FAILED"
    assert verdict.startswith(f"{host} still has 2 guests: ")
    assert f"held ({held}, locked)" in verdict and f"late ({late})" in verdict
