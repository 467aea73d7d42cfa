"""What holds back plans that start by themselves."""

from datetime import datetime

import pytest

from trimtab.config.conf_file import read_settings
from trimtab.config.engine_settings import AutomationOptions
from trimtab.errors import InputError


def test_a_balancing_plan_is_cut_to_the_cap_and_starts_by_itself(serve):
    service = serve(automation=AutomationOptions(max_moves=3))
    plan = service.planned(parameters={"max_migrations": 50}, auto_trigger=True)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 3)
    assert len(service.actions(service.planned(parameters={"threshold": 25}))) == 1


def test_a_drain_over_the_cap_waits_for_an_operator(serve):
    service = serve(automation=AutomationOptions(max_moves=3))
    plan = service.planned("host_maintenance", {"maintenance_node": "a"}, auto_trigger=True)
    service.tick()
    assert (service.fresh(plan).state, service.requests()) == ("RECOMMENDED", [])
    assert "it has 4 moves, and [automation] max_moves is 3" in plan.status_message
    service.start(plan)
    service.tick()
    assert len(service.requests("migrate")) == 4


def test_a_repeating_audit_keeps_the_cooldown_whatever_its_parameters_say(service):
    service.start(service.moving(("a1", "a", "b")))
    service.tick()
    fields = {"audit_type": "CONTINUOUS", "interval": "300", "auto_trigger": True}
    audit = service.audit("host_maintenance", {"maintenance_node": "b", "cooldown": 0}, **fields)
    hosts = []
    for later in (0, 300, 300):
        service.tick(later)
        service.tick()
        hosts.append(service.host_of("a1"))
    assert hosts[:2] == ["b", "b"] and hosts[2] != "b", service.fresh(audit).status_message


def test_named_moves_keep_the_cooldown_too(service):
    service.start(service.moving(("a1", "a", "b")))
    service.tick()
    inputs = {"source_node": "b", "destination_node": "a"}
    back = {
        "actions": [{"action_type": "migrate", "resource_id": "a1", "input_parameters": inputs}]
    }
    service.audit("actuator", back, "EVENT", triggered_at=service.now(), auto_trigger=True)
    service.tick()
    service.tick()
    assert service.host_of("a1") == "b"


def test_the_switch_holds_automatic_plans_and_no_others(service):
    made_before = service.planned(auto_trigger=True)
    service.pause(reason="upgrade")
    made_after = service.planned(auto_trigger=True)
    for plan in map(service.fresh, (made_before, made_after)):
        assert plan.state == "RECOMMENDED"
        assert "automation is paused (upgrade)" in plan.status_message
    assert not service.requests()
    service.start(made_before)
    service.tick()
    assert service.states(made_before) == ("SUCCEEDED", ["SUCCEEDED"] * 4)


@pytest.mark.parametrize("cause", ["paused", "outside the time windows"])
def test_a_running_plan_starts_nothing_more(serve, cause):
    service = serve(automation=AutomationOptions(windows=("Mon 09:00-10:01",)))
    plan = service.planned(auto_trigger=True)
    if cause == "paused":
        service.after(5, service.pause)
    service.tick(0 if cause == "paused" else 55)
    state, actions = service.states(plan)
    assert (state, sorted(actions)) == ("CANCELLED", ["CANCELLED"] * 2 + ["SUCCEEDED"] * 2)
    assert cause in service.fresh(plan).status_message


def test_a_plan_from_a_scope_that_has_just_been_narrowed_does_not_start(service):
    audit = service.audit(auto_trigger=True)
    narrower = [{"exclude": [{"compute_nodes": [{"name": "a"}]}]}]
    service.after(0, lambda: service.set(audit, scope=narrower))
    service.tick()
    assert [plan.state for plan in service.plans(audit)] == ["RECOMMENDED"]


def test_of_two_automatic_plans_for_the_same_trouble_only_one_runs(service):
    audits = [service.audit(parameters={"seed": seed}, auto_trigger=True) for seed in (1, 2)]
    service.tick()
    service.tick()
    assert [service.plans(audit)[0].state for audit in audits] == ["SUCCEEDED", "SUPERSEDED"]


def test_an_automatic_plan_that_another_has_overtaken_does_not_run(service):
    stale, other = service.planned(), service.moving(("a1", "a", "b"))
    service.start(other)
    service.tick()
    service.set(stale, state="PENDING", automatic=True)
    service.tick()
    assert (service.fresh(stale).state, len(service.requests())) == ("SUPERSEDED", 1)


@pytest.mark.parametrize(
    ("window", "zone", "moment", "is_open"),
    [
        ("Mon-Fri 22:00-06:00", "UTC", "2026-01-10T05:59Z", True),  # A Saturday.
        ("Mon-Fri 22:00-06:00", "UTC", "2026-01-10T06:00Z", False),
        ("Mon-Fri 22:00-06:00", "UTC", "2026-01-05T05:00Z", False),  # A Monday.
        ("sun 23:00-1:00", "UTC", "2026-01-05T00:30Z", True),
        ("Sat-Mon 00:00-24:00", "UTC", "2026-01-05T23:59Z", True),
        ("Sat-Mon 00:00-24:00", "UTC", "2026-01-06T00:00Z", False),
        ("02:00-03:00", "Europe/Oslo", "2026-01-07T01:30Z", True),
        ("02:00-03:00", "Europe/Oslo", "2026-07-07T01:30Z", False),
    ],
)
def test_windows(window, zone, moment, is_open):
    options = AutomationOptions(windows=(window,), timezone=zone)
    assert options.is_open(datetime.fromisoformat(moment)) == is_open


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[automation]\nwindows = Mon 01:00-02:00, Tue", "expected a window such as"),
        ("[automation]\nwindows = 25:00-26:00", "expected a window such as"),
        ("[automation]\nwindows = 01:00-01:00", "closes as it opens"),
        ("[automation]\ntimezone = Mars/Olympus", "knows no 'Mars/Olympus'"),
        ("[automation]\ntimezone = /etc/hosts", "knows no"),
        ("[coordination]\nbackend_url = hunter2", "must look like"),
        ("[notifications]\ntransport_url = hunter2", "must look like"),
        ("[notifications]\npool = versioned_notifications.info", "that queue is shared"),
    ],
)
def test_bad_options(tmp_path, text, said):
    (tmp_path / "trimtab.conf").write_text(text)
    with pytest.raises(InputError, match=said) as raised:
        read_settings(tmp_path / "trimtab.conf")
    assert "hunter2" not in str(raised.value)


def add_violations(cloud):
    cloud.group("anti-affinity", "a1", "a2", "a3")


@pytest.mark.parametrize(
    ("strategy", "parameters", "prepare"),
    [
        ("workload_balance", {}, None),
        ("workload_stabilization", {}, None),
        ("policy_repair", {}, add_violations),
        ("node_resource_consolidation", {}, lambda cloud: cloud.guest("b1", "b").guest("d1", "d")),
    ],
)
def test_a_strategy_that_works_in_parts_is_capped_and_says_so(
    cloud, serve, strategy, parameters, prepare
):
    if prepare:
        prepare(cloud)
    service = serve(automation=AutomationOptions(max_moves=1))
    plan = service.planned(strategy, parameters, auto_trigger=True)
    service.tick()
    assert len(service.requests("migrate")) == 1
    assert "max_moves holds max_migrations to 1." in service.fresh(plan).status_message


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("workload_balance", {"max_migrations": 3}),
        ("host_maintenance", {"maintenance_node": "a", "max_migrations": 3}),
    ],
)
def test_the_cap_is_not_blamed_for_an_audits_own_limit(serve, strategy, parameters):
    service = serve(automation=AutomationOptions(max_moves=3))
    message = service.planned(strategy, parameters, auto_trigger=True).status_message
    assert "Unresolved" in message and "max_moves" not in message


@pytest.mark.parametrize(("auto_trigger", "sources"), [(True, {"c"}), (False, {"a", "c"})])
def test_automation_keeps_off_a_host_under_maintenance(cloud, serve, auto_trigger, sources):
    cloud.group("anti-affinity", "a1", "a2").group("anti-affinity", "c1", "c2")
    service = serve()
    service.fake_cloud.set_service("a", False, "CHG-1042")
    plan = service.planned("policy_repair", auto_trigger=auto_trigger)
    assert {each.input_parameters["source_node"] for each in service.actions(plan)} == sources
    assert ("disabled for maintenance: a." in plan.status_message) == auto_trigger
