"""The history and the notifications, with real Keystone, Nova, MariaDB and RabbitMQ."""

import socket
import uuid
from contextlib import ExitStack

import kombu
import oslo_messaging
import pytest
from oslo_config import cfg

from tests.support.command import only_cloud, trimtab
from tests.support.lab import wait_for
from tests.support.served import Served, mariadb_database
from tests.support.watching import ended, new_audit, only_plan
from trimtab.config.engine_settings import NotificationOptions
from trimtab.service.engine.notifications.receivers import Bus, NotDelivered


class Consumer(list):
    """A listener's endpoint, as a program that was written for Watcher has."""

    def info(self, _context, publisher, event, payload, _meta):
        self.append((publisher, event, payload["watcher_object.data"]))


def test_a_move_is_told_on_the_bus_and_the_history_names_its_user(lab, tmp_path, monkeypatch):
    url, topic, heard = lab.variables["LAB_TRANSPORT_URL"], f"test-{uuid.uuid4()}", Consumer()
    guest = lab.boot("=trail", "compute-1")
    extra = f"[DEFAULT]\nhost = one\nnova_conf = {lab.nova_conf}\n[applier]\npoll_interval = 0.5\n"
    extra += f"[notifications]\nsend_url = {url}\nsend_topics = {topic}\n"
    with ExitStack() as stack:
        channel = stack.enter_context(kombu.Connection(url.replace("rabbit", "amqp", 1))).channel()
        stack.callback(channel.queue_delete, f"{topic}.info")
        bus = oslo_messaging.get_notification_transport(cfg.ConfigOpts(), url=url)
        stack.callback(bus.cleanup)
        targets = [oslo_messaging.Target("watcher", topic)]
        listener = oslo_messaging.get_notification_listener(bus, targets, [heard])
        listener.start(override_pool_size=1)
        stack.callback(lambda: (listener.stop(), listener.wait()))
        database = stack.enter_context(mariadb_database(lab))
        served = stack.enter_context(Served(tmp_path, lab, extra, database))

        inputs = {"source_node": "compute-1", "destination_node": "compute-2"}
        move = {"action_type": "migrate", "resource_id": guest, "input_parameters": inputs}
        audit = new_audit(served, "unclassified", "actuator", parameters={"actions": [move]})
        plan = only_plan(served, audit)["uuid"]
        served.call("POST", f"/v1/action_plans/{plan}/start")
        assert ended(served, "action_plans", plan)["state"] == "SUCCEEDED"
        wait_for(lambda: heard and heard[-1][1] == "action_plan.execution.end", "the last message")
        assert (len(heard), heard[0][:2]) == (18, ("infra-optim:one", "audit.create"))
        (done,) = (data for _, event, data in heard if event == "action.execution.end")
        assert done["input_parameters"]["resource_id"] == guest

        only_cloud(monkeypatch, lab.variables | {"XDG_STATE_HOME": str(tmp_path)})
        (record,) = trimtab("history", "--instance", "=trail", "--format", "json").json()["history"]
        admin = lab.session("admin")
        expected = {"instance": guest, "project_id": admin.get_project_id(), "result": "done"}
        expected |= {"requested_by": "admin", "requested_by_id": admin.get_user_id(), "plan": plan}
        assert {name: record[name] for name in expected} == expected
        assert trimtab("pause", "--reason", "upgrade").status == 0
        events = trimtab("history", "--events", "--user", "admin", "--format", "json").json()
        assert [each["verb"] for each in events["events"]] == ["paused", "started", "created"]
        page = served.call("GET", "/metrics").text
        assert 'trimtab_moves_total{result="done"} 1.0' in page and "compute-" not in page


def test_a_bus_that_is_down_is_reported_so_that_the_message_is_kept():
    with socket.socket() as closed:  # Bound, and so ours, but it does not listen.
        closed.bind(("127.0.0.1", 0))
        url = f"rabbit://user:hunter2@127.0.0.1:{closed.getsockname()[1]}/"
        with pytest.raises(NotDelivered) as failure:
            Bus(NotificationOptions(send_url=url)).deliver({"priority": "INFO"})
    assert "hunter2" not in str(failure.value)
