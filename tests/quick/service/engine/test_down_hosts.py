"""Automation pauses itself while too many hosts are down."""

import pytest

from trimtab.config.engine_settings import AutomationOptions, EngineOptions
from trimtab.model.power import SWITCHED_OFF

WHY = "1 of 4 hosts is down (d), and [automation] max_down_percent is 20"


def test_automation_pauses_says_why_and_resumes_by_itself(service):
    service.fake_cloud.set_up("d", False)
    held = service.planned(auto_trigger=True)
    assert (held.state, service.requests()) == ("RECOMMENDED", [])
    assert f"automation has paused itself, since {WHY}" in held.status_message
    service.fake_cloud.set_up("d", True)
    plan = service.planned(auto_trigger=True)
    service.tick()
    assert service.fresh(plan).state == "SUCCEEDED"


def test_an_operator_can_still_start_a_plan(service):
    service.fake_cloud.set_up("d", False)
    service.start(plan := service.planned(auto_trigger=True))
    service.tick()
    assert service.fresh(plan).state == "SUCCEEDED"


def test_a_plan_that_waits_is_held_once_the_data_model_shows_the_outage(serve):
    service = serve(engine=EngineOptions(poll_interval=1))
    service.pause()
    plan = service.planned(auto_trigger=True)
    service.fake_cloud.set_up("d", False)
    service.tick(60)
    service.pause(False)
    service.set(plan, state="PENDING", automatic=True)
    service.tick()
    assert WHY in service.fresh(plan).status_message and not service.requests()


@pytest.mark.parametrize(
    ("percent", "reason", "runs"),
    [(25, None, True), (24.9, None, False), (0, SWITCHED_OFF, True), (0, "broken", False)],
)
def test_only_more_than_the_share_counts_and_no_host_that_was_switched_off(
    serve, percent, reason, runs
):
    service = serve(automation=AutomationOptions(max_down_percent=percent))
    service.fake_cloud.set_service("d", reason is None, reason)
    service.fake_cloud.set_up("d", False)
    service.planned(auto_trigger=True)
    service.tick()
    assert bool(service.requests("migrate")) == runs
