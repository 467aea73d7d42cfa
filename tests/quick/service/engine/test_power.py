import pytest

from tests.support.power import quiet_cloud


@pytest.fixture
def cloud():
    return quiet_cloud(freed="fg")


def test_an_audit_switches_a_host_off_by_itself(service):
    plan = service.planned("saving_energy", auto_trigger=True)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 2)
    assert service.fake_cloud.bmcs.off == {"g", "z"}
    action = service.actions(plan)[-1]
    assert (action.action_type, action.description) == ("change_node_power_state", "switch off g")


def test_a_host_that_has_a_guest_by_then_fails_the_plan(service):
    plan = service.planned("saving_energy")
    service.boot("late", "g", like="a1")
    service.start(plan)
    service.tick()
    assert service.states(plan) == ("FAILED", ["SUCCEEDED", "SKIPPED"])
    assert service.fresh(plan).status_message.startswith("g is not switched off.")


def test_a_killed_engine_finishes_the_action_with_no_second_request(service):
    service.start(plan := service.planned("saving_energy"))
    service.crash_after(15)
    service.engine = service.new_engine("one")
    for _ in range(3):
        service.tick(60)
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 2)
    assert service.requests("set_power") == [("g", False)]
