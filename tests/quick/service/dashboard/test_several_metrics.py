"""Several thresholds and parked guests, from the form to the measurement."""

import pytest

from tests.support.several import BOTH, SWAP, hot_in_each, must_swap
from trimtab.service.store.tables import Audit

TYPED = 'thresholds={"instance_cpu_usage": 60, "instance_ram_usage": 85}'


@pytest.mark.parametrize("cloud", [hot_in_each()])
def test_the_form_takes_thresholds_and_the_heat_map_goes_by_all(admin, service):
    form = {"strategy": "workload_balance", "parameters": TYPED}
    assert admin.post("/new-audit", form).status == 303
    assert service.store.find(Audit)[0].parameters["thresholds"] == BOTH
    service.audit(parameters={"thresholds": BOTH}, audit_type="EVENT")
    service.tick()
    for query, limits in (
        ("", "60% CPU or 85% RAM"),
        ("by=aggregate", "60% CPU or 85% RAM"),
        ("metric=instance_ram_usage&threshold=80", "80% RAM or 60% CPU"),
    ):
        page = admin.get(f"/?{query}")
        assert f"2 of 3 hosts are over {limits}." in page.text
        looks = [a["class"] for tag, a in page.tags if tag == "a" and "title" in a]
        assert looks == ["hot", "hot", "s0"]


@pytest.mark.parametrize("cloud", [hot_in_each(locked=True)])
@pytest.mark.parametrize("first", [{"instance_cpu_usage": 60}, {"allocated_vcpus": 15}])
def test_each_metric_is_predicted_and_measured(admin, service, first):
    plan = service.planned(parameters={"thresholds": first | {"instance_ram_usage": 85}})
    service.start(plan)
    service.tick()
    assert "the metrics need until" in admin.get(f"/plans/{plan.uuid}").text
    service.tick(301)
    text = admin.get(f"/plans/{plan.uuid}").text
    assert "Predicted 2 → 1 of its hosts over" in text and "Then measured 1 of its hosts" in text
    assert "b 87.5% 87.5% 87.5% 0.0" in text


@pytest.mark.parametrize("cloud", [hot_in_each().guest("b3", "b", usage={"cpu_percent": 1})])
def test_a_prediction_marks_what_is_unmeasured_in_the_second_metric(admin, service):
    plan = service.planned(parameters={"thresholds": BOTH})
    assert "b ≥ 87.5% ≥ 43.8%" in admin.get(f"/plans/{plan.uuid}").text


@pytest.mark.parametrize("cloud", [must_swap()])
def test_a_parked_guest_is_shown_moved_and_measured(admin, service):
    path = f"/plans/{(plan := service.planned(parameters=SWAP)).uuid}"
    first, second, third = service.actions(plan)
    parked = first.input_parameters["resource_id"]
    assert third.input_parameters["resource_id"] == parked
    assert second.parents == [first.uuid] and second.uuid in third.parents
    assert "1 guest moves twice" in admin.get(path).text
    assert "The plan moves it to c, and then to" in admin.get(f"{path}?q={parked}").text
    assert "move 2 guests from 2 hosts to 2 hosts. Of those, 1" in admin.get(f"{path}/start").text
    service.start(plan)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 3)
    service.tick(301)
    text = admin.get(path).text
    assert "Then measured 0 of its hosts" in text and "not as planned" not in text


@pytest.mark.parametrize("cloud", [must_swap()])
def test_skipping_the_second_move_of_a_parked_guest_is_warned_of(admin, service):
    plan = service.planned(parameters=SWAP)
    admin.post(f"/actions/{service.actions(plan)[1].uuid}/skip", {"confirmed": "true"})
    assert "stays on c, where it was only to wait" in admin.get(f"/plans/{plan.uuid}/start").text


@pytest.mark.parametrize("cloud", [must_swap()])
def test_the_ram_to_copy_counts_a_parked_guest_twice(admin, service):
    plan = service.planned(parameters=SWAP | {"minimize": "ram"})
    assert plan.efficacy["ram_copied_mb"] == 3 * 32 * 1024
    assert "RAM to copy 96 GiB" in admin.get(f"/plans/{plan.uuid}").text
