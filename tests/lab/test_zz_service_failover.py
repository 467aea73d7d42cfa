"""Two instances on MariaDB and etcd, which are killed, frozen, and robbed of their services.

This restarts parts of the lab, so its name makes it run last.
"""

import os
import signal
from contextlib import ExitStack, closing
from itertools import count

import pytest

from tests.support.etcd import etcd
from tests.support.lab import wait_for
from tests.support.served import Served, mariadb_database
from tests.support.watching import ended, fetch, new_audit, only_plan, plans_of, until
from trimtab.service.engine.queries import data_model
from trimtab.service.store.database import Store

UNTIL_FORCED = {"lab:seconds": "1500"}
CANCEL = {"op": "replace", "path": "/state", "value": "CANCELLED"}


class Pair:
    def __init__(self, lab, folder, stack):
        self.lab, self._folder, self._stack, self.living = lab, folder, stack, {}
        self.database = stack.enter_context(mariadb_database(lab))
        self._backend, self._numbers = stack.enter_context(etcd(folder)), count(1)

    def fill(self):
        while len(self.living) < 2:
            name = f"instance-{next(self._numbers)}"
            extra = f"""
[api]
workers = 1
[DEFAULT]
host = {name}
nova_conf = {self.lab.nova_conf}
[applier]
poll_interval = 1
[engine]
poll_interval = 86400
full_read_interval = 86400
[coordination]
backend_url = {self._backend}
takeover_after = 6
[notifications]
transport_url = {self.lab.variables["LAB_TRANSPORT_URL"]}
"""
            served = Served(self._folder / name, self.lab, extra, self.database, register=False)
            self.living[name] = self._stack.enter_context(served)
        for served in self.living.values():
            wait_for(lambda s=served: "Joined the coordination" in s.log.read_text(), "etcd")

    @property
    def any(self):
        return next(iter(self.living.values()))

    def start_moving(self, guests, source, destination):
        """One after another."""
        inputs = {"source_node": source, "destination_node": destination}
        actions = [
            {"action_type": "migrate", "resource_id": guest, "input_parameters": inputs}
            for guest in guests
        ]
        audit = new_audit(self.any, "unclassified", "actuator", parameters={"actions": actions})
        plan = only_plan(self.any, audit)["uuid"]
        assert self.any.call("POST", f"/v1/action_plans/{plan}/start", {}).ok
        return plan

    def runner_of(self, plan):
        return fetch(self.any, f"action_plans/{plan}")["hostname"]

    def strike(self, name, number):
        victim = self.living.pop(name)
        os.killpg(victim.process.pid, number)
        return victim

    def wait_for_takeover(self, plan):
        until(self.any, f"action_plans/{plan}", lambda record: record["hostname"] in self.living)

    def wait_for_more_runs(self, audits):
        counts = {audit: len(plans_of(self.any, audit)) for audit in audits}
        for audit, before in counts.items():
            path = f"action_plans?audit_uuid={audit}"
            until(self.any, path, lambda reply, n=before: len(reply["action_plans"]) > n)


@pytest.fixture(scope="module")
def guests(lab):
    return [lab.boot(f"db-{n}", "compute-1", metadata=UNTIL_FORCED, wait=False) for n in range(3)]


@pytest.fixture(scope="module")
def pair(lab, guests, tmp_path_factory):
    with ExitStack() as stack:
        pair = Pair(lab, tmp_path_factory.mktemp("pair"), stack)
        pair.fill()
        lab.wait(*guests)
        yield pair


def running_migration(lab, guest):
    def running():
        return next((each for each in lab.migrations(guest) if each["status"] == "running"), None)

    return wait_for(running, f"{guest} to be migrating")


def complete_migration(lab, guest):
    path = f"/servers/{guest}/migrations/{running_migration(lab, guest)['id']}/action"
    lab.compute.post(path, json={"force_complete": None})


def restart(lab, names, while_away=lambda: None):
    """Returns once every host has reported in again."""

    def reports():
        reply = lab.compute.get("/os-services?binary=nova-compute", raise_exc=False)
        return reply.ok and {each["host"]: each["updated_at"] for each in reply.json()["services"]}

    lab.run("down", *names)
    try:
        while_away()
    finally:
        lab.run("up")
    first = wait_for(reports, "Nova to answer")
    wait_for(lambda: (now := reports()) and not now.items() & first.items(), "the hosts to report")


def test_a_plan_and_the_audits_outlive_a_kill_a_freeze_and_restarts(lab, guests, pair):
    repeating = [new_audit(pair.any, "dummy", "dummy", "CONTINUOUS", interval="3") for _ in "abcd"]
    plan = pair.start_moving(guests, "compute-1", "compute-2")

    running_migration(lab, guests[0])
    runner = pair.runner_of(plan)
    single = [new_audit(pair.any, "unclassified", "policy_repair") for _ in "abc"]
    pair.strike(runner, signal.SIGKILL).process.wait()
    pair.wait_for_takeover(plan)
    complete_migration(lab, guests[0])
    for audit in single:
        only_plan(pair.any, audit)
    pair.wait_for_more_runs(repeating)

    pair.fill()
    running_migration(lab, guests[1])
    runner = pair.runner_of(plan)
    frozen = pair.strike(runner, signal.SIGSTOP)
    pair.wait_for_takeover(plan)
    complete_migration(lab, guests[1])
    running_migration(lab, guests[2])
    pair.wait_for_more_runs(repeating)
    os.killpg(frozen.process.pid, signal.SIGCONT)
    pair.living[runner] = frozen

    def engines_notice():
        for served in pair.living.values():
            wait_for(lambda s=served: "database cannot be used" in s.log.read_text(), "a warning")

    restart(lab, ["mariadb", "nova-api"], engines_notice)
    complete_migration(lab, guests[2])
    finished = ended(pair.any, "action_plans", plan)
    assert finished["state"] == "SUCCEEDED", finished["status_message"]
    for guest in guests:
        assert [each["status"] for each in lab.migrations(guest)] == ["completed"]
        assert lab.host_of(guest) == "compute-2"
    pair.wait_for_more_runs(repeating)
    for audit in repeating:
        assert pair.any.call("PATCH", f"/v1/audits/{audit}", [CANCEL]).ok


def actions_of(pair, plan):
    actions = fetch(pair.any, f"actions/detail?action_plan_uuid={plan}")["actions"]
    return {action["input_parameters"]["resource_id"]: action for action in actions}


def test_a_plan_the_audits_and_the_notifications_outlive_a_restart_of_rabbitmq(lab, pair):
    aggregate, numbers = lab.aggregate("rack"), count()
    caught = lab.boot("caught", "compute-3", metadata=UNTIL_FORCED, wait=False)
    waiting = lab.boot("waiting", "compute-3", wait=False)
    later = lab.boot("later", "compute-5", wait=False)
    lab.wait(caught, waiting, later)
    repeating = [new_audit(pair.any, "dummy", "dummy", "CONTINUOUS", interval="3") for _ in "ab"]
    plan = pair.start_moving([caught, waiting], "compute-3", "compute-4")
    running_migration(lab, caught)

    lab.run("down", "rabbitmq")
    try:
        only_plan(pair.any, new_audit(pair.any, "unclassified", "policy_repair"))
        pair.wait_for_more_runs(repeating)
        assert fetch(pair.any, f"action_plans/{plan}")["state"] == "ONGOING"
    finally:
        # With all of Nova, which would otherwise wait a minute for each reply that was lost.
        restart(lab, ["nova-api", "nova-conductor", "nova-scheduler", *lab.hosts])

    finished, actions = ended(pair.any, "action_plans", plan), actions_of(pair, plan)
    # A host that restarts gives up the migration that it was sending.
    assert finished["state"] == "FAILED"
    assert "The guest is on compute-3" in finished["status_message"]
    for guest, state, records in ((caught, "FAILED", ["error"]), (waiting, "CANCELLED", [])):
        assert actions[guest]["state"] == state
        assert [each["status"] for each in lab.migrations(guest)] == records
        assert lab.host_of(guest) == "compute-3"

    pair.wait_for_more_runs(repeating)
    for audit in repeating:
        assert pair.any.call("PATCH", f"/v1/audits/{audit}", [CANCEL]).ok
    finished = ended(pair.any, "action_plans", pair.start_moving([later], "compute-5", "compute-6"))
    assert finished["state"] == "SUCCEEDED", finished["status_message"]
    assert lab.host_of(later) == "compute-6"

    def is_heard():
        """What Nova sends before the listener is back is lost, so it is made to send more."""
        change = {"set_metadata": {"metadata": {"edit": str(next(numbers))}}}
        lab.compute.post(f"/os-aggregates/{aggregate}/action", json=change)
        model = data_model(store)
        return model and any("edit" in each.metadata for each in model.aggregates)

    with closing(Store(pair.database)) as store:
        wait_for(is_heard, "the model to show the aggregate's metadata")
