"""A service whose replies hang is reported, is given up on, and does not keep a process alive."""

import json
import signal
import subprocess
import threading
from contextlib import closing
from dataclasses import replace

import pytest

from tests.support.applying import move
from tests.support.clouds import Cloud
from tests.support.engines import Service
from tests.support.lab import BIN
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client import watchdog
from trimtab.cloud.client.connection import connect
from trimtab.cloud.protocol import SystemClock
from trimtab.cloud.reading.reader import read_cloud
from trimtab.config.settings import ApplierOptions
from trimtab.errors import CloudError
from trimtab.service.engine.plans.db_journal import DbJournal
from trimtab.service.engine.plans.plan_run import PlanRun
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

AT_MOST = 100  # Seconds. Only a failure waits this long.


@pytest.fixture
def hang(canned):
    """`hang(text)` holds up each call that has the text, and returns an event for the first."""
    over, reached = threading.Event(), threading.Event()
    canned._http.handle_error = lambda *_: None  # The caller has gone when the reply is sent.

    def hang(text):
        def before(call):
            if text in call:
                reached.set()
                over.wait()

        canned.before = before
        return reached

    yield hang
    over.set()


@pytest.fixture
def apply(tmp_path):
    started = []

    def start(max_wait):
        plan, config = tmp_path / "plan.json", tmp_path / "trimtab.conf"
        plan.write_text(json.dumps({"moves": [move("a1", "a", "b")]}))
        config.write_text(f"[applier]\njournal_dir = journals\nmax_wait = {max_wait}\n")
        words = ["apply", plan, "--yes", "--os-cloud", "test", "--config", config]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started.append(subprocess.Popen([BIN / "trimtab", *words], **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def test_any_reading_says_that_nova_is_silent(hang, monkeypatch, caplog):
    monkeypatch.setattr(watchdog, "FIRST_REPORT", 0)
    connection = connect("test")
    connection.watchdog.limit = 1
    assert connection.compute and hang("os-hypervisors")
    with pytest.raises(CloudError, match=r"os-hypervisors/detail was given up: Nova has not"):
        read_cloud(connection)
    assert "Nova has not answered for" in caplog.text


@pytest.mark.parametrize("call", ["os-migrations", "resource_providers"])
def test_apply_keeps_to_max_wait(hang, apply, call):
    hang(call)
    process = apply(max_wait=3)
    assert "the cloud does not answer" in process.communicate(timeout=AT_MOST)[0]
    assert process.returncode == 1


def test_apply_leaves_on_the_second_signal(hang, apply):
    reached = hang("os-migrations")
    process = apply(max_wait=900)
    assert reached.wait(AT_MOST)
    process.send_signal(signal.SIGTERM)
    with pytest.raises(subprocess.TimeoutExpired):  # Two signals at once would count as one.
        process.wait(0.5)
    process.send_signal(signal.SIGTERM)
    assert "The run was left" in process.communicate(timeout=AT_MOST)[0]
    assert process.returncode == 1


def test_a_plan_of_the_service_says_what_it_waits_for_and_fails(hang, tmp_path, monkeypatch):
    with closing(Store(f"sqlite:///{tmp_path / 'empty.db'}")) as store:
        upgrade(store)
    options = ApplierOptions(max_wait=3)
    cloud = Cloud("a", "b").guest("a1", "a")
    service = Service(cloud, tmp_path / "empty.db", tmp_path / "service.db", applier=options)
    real = RealCloud(connect("test"))
    service.fake_cloud.identity = real.identity
    monkeypatch.setattr(real, "now", service.now)
    plan = service.moving(("a1", "a", "b"))
    service.cloud, said, remark = real, [], DbJournal.remark
    monkeypatch.setattr(DbJournal, "remark", lambda *args: (said.append(args[2]), remark(*args)))
    monkeypatch.setattr(watchdog, "FIRST_REPORT", 0)
    hang("os-migrations")
    with closing(service.store):
        place = replace(service.engine.place, clock=SystemClock())
        service.set(plan, state="ONGOING", owner=place.me)
        PlanRun(place, plan.uuid).run()
        ended = service.fresh(plan)
    assert said[0].startswith("Waiting for the cloud: Nova has not answered for")
    assert ended.state == "FAILED" and "the cloud does not answer" in ended.status_message
