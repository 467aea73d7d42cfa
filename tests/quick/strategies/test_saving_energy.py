import random

import pytest

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from tests.support.power import IS_FREED, IS_OFF, changes, hot_cloud, quiet_cloud
from trimtab.api import check_plan, make_plan
from trimtab.errors import InputError
from trimtab.failover.check import check_failover
from trimtab.model.plan import Plan
from trimtab.model.power import OFF_FAILED, WAKE_FAILED
from trimtab.model.scope import Scope
from trimtab.planner.effects import snapshot_after
from trimtab.planner.power import into_service

NO_SPARES = {"min_free_hosts_num": 0, "free_used_percent": 0}


def saving(cloud, **parameters):
    return make_plan(cloud.snapshot(), "saving_energy", parameters)


def test_a_spare_host_is_enabled_before_the_other_freed_hosts_go_off():
    plan = saving(quiet_cloud(freed="fgh"))
    assert changes(plan) == [("f", "enabled"), ("g", "off"), ("h", "off")]
    assert [action.parents for action in plan.actions[1:]] == [("enable-f",)] * 2
    assert plan.summary.startswith("The plan switches off 2 hosts: g, h. The plan enables 1 host")


@pytest.mark.parametrize(
    ("parameters", "kept"),
    [({"free_used_percent": 100}, 2), ({"free_used_percent": 101}, 3), (NO_SPARES, 0)],
)
def test_the_greater_of_the_two_numbers_holds_rounded_up(parameters, kept):
    states = [state for _, state in changes(saving(quiet_cloud(freed="fghi"), **parameters))]
    assert states == ["enabled"] * kept + ["off"] * (4 - kept)


def test_hosts_are_woken_only_after_those_that_are_on_and_never_after_a_failure():
    cloud = quiet_cloud().host("bad", **IS_OFF | {"disabled_reason": WAKE_FAILED})
    cloud.host("fenced", **IS_OFF, forced_down=True).host("lit", **IS_OFF | {"state": "up"})
    plan = saving(cloud, min_free_hosts_num=9)
    assert changes(plan) == [("f", "enabled"), ("z", "on"), ("z", "enabled")]
    assert "failed to wake, and are not chosen again: bad" in " ".join(plan.warnings)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"status": "disabled"},
        {"status": "disabled", "disabled_reason": "watcher_maintaining"},
        IS_FREED | {"state": "down"},
        IS_FREED | {"allocated": {"MEMORY_MB": 512}},
    ],
)
def test_no_other_empty_host_is_switched_off(fields):
    assert saving(quiet_cloud(freed=()).host("h", **fields), **NO_SPARES).actions == []


def test_a_freed_host_stays_on_with_a_stopped_or_an_arriving_guest():
    cloud = quiet_cloud(freed="fg").guest("late", "f", state="stopped").migration("a1", "a", "g")
    assert saving(cloud, **NO_SPARES).actions == []


def test_the_scope_keeps_a_host_on():
    scope = Scope(exclude_hosts=("f",))
    plan = make_plan(quiet_cloud(freed="fg").snapshot(), "saving_energy", NO_SPARES, scope=scope)
    assert changes(plan) == [("g", "off")]


def test_after_a_failure_to_switch_off_no_host_goes_off():
    cloud = quiet_cloud().host("odd", status="disabled", disabled_reason=OFF_FAILED)
    plan = saving(cloud, **NO_SPARES)
    assert (plan.outcome, plan.actions, plan.unresolved[0].host) == ("blocked", [], "odd")


def test_failover_keeps_the_one_host_that_the_rules_allow():
    cloud = quiet_cloud(freed="fgh", off=()).zone("east", "a", "h").zone("west", "b", "f", "g")
    cloud.guest("pinned", "a", pinned_availability_zone="east")
    assert changes(saving(cloud, **NO_SPARES)) == [("h", "enabled"), ("f", "off"), ("g", "off")]
    assert ("h", "off") in changes(saving(cloud, **NO_SPARES, keep_failover=False))


@pytest.mark.parametrize("seed", range(25))
def test_the_cloud_is_as_safe_as_with_every_host_on_and_a_second_plan_is_empty(seed):
    rng, cloud = random.Random(seed), Cloud()
    for number in range(4):
        cloud.host(name := f"h{number}", gib=32, state=rng.choice(["up"] * 7 + ["down"]))
        for at in range(rng.randint(2, 4)):
            cloud.guest(f"{name}-{at}", name, gib=rng.choice([4, 8, 8]))
    for number in range(5):
        cloud.host(f"r{number}", gib=rng.choice([8, 16]), **rng.choice([IS_FREED, IS_OFF]))
    snapshot, plan = cloud.snapshot(), saving(cloud, **NO_SPARES)
    all_on = Plan(moves=[], actions=[a for h in snapshot.hosts[4:] for a in into_service(h)])
    least = {each.host: len(each.stranded) for each in check_failover(snapshot, all_on)}
    for each in check_failover(snapshot, plan):
        assert len(each.stranded) <= least.get(each.host, 0)
    assert make_plan(snapshot_after(snapshot, plan), "saving_energy", NO_SPARES).actions == []


def test_a_consolidation_and_saving_energy_come_to_rest():
    cloud = Cloud(*"abcdef")
    for host in "abcd":
        cloud.guest(f"{host}1", host, cores=1)
    bench = Bench(cloud)
    audits = [("vm_workload_consolidation", {"spare_hosts": 1}), ("saving_energy", {})]
    for strategy, given in audits:
        assert bench.succeeds(make_plan(bench.fake_cloud.snapshot(), strategy, given))
    assert len(bench.fake_cloud.bmcs.off) >= 3
    for strategy, given in audits:
        plan = make_plan(bench.fake_cloud.snapshot(), strategy, given)
        assert (plan.moves, plan.actions, plan.alerts) == ([], [], [])


def balance(cloud, **parameters):
    plan = make_plan(snapshot := cloud.snapshot(), parameters={"threshold": 50} | parameters)
    assert check_plan(snapshot, plan) == []
    return plan


@pytest.mark.parametrize(("guests", "woken"), [(4, 0), (6, 1), (7, 2)])
def test_balancing_wakes_the_fewest_hosts_that_give_it_room(guests, woken):
    plan = balance(hot_cloud(off="uvwxyz", guests=guests))
    assert ([state for _, state in changes(plan)], plan.unresolved) == (
        ["on", "enabled"] * woken,
        [],
    )
    assert all(f"enable-{move.destination}" in move.parents for move in plan.moves)


@pytest.mark.parametrize("differ_in", ["size", "aggregate"])
def test_balancing_wakes_few_hosts_also_if_no_two_are_alike(differ_in):
    cloud = hot_cloud(off=(), guests=24)
    for number in range(40):
        cloud.host(f"z{number}", vcpus=64, gib=64 + number * (differ_in == "size"), **IS_OFF)
        if differ_in == "aggregate":
            cloud.aggregate(f"rack{number}", f"z{number}", rack=str(number))
    plan = balance(cloud)
    woken = [host for host, state in changes(plan) if state == "on"]
    assert (len(woken), plan.unresolved) == (3, [])  # 80 cores move, and a host takes 32.


def test_balancing_wakes_a_host_that_only_lessens_the_overload():
    plan = balance(hot_cloud(off="z", guests=8))
    assert (plan.outcome, changes(plan)) == ("partial", [("z", "on"), ("z", "enabled")])


def test_balancing_wakes_no_host_that_it_may_not_use_or_does_not_need():
    assert balance(hot_cloud(), wake_hosts=False).actions == []
    assert balance(hot_cloud().zone("east", "a", "b").zone("west", *"xyz")).actions == []
    assert balance(hot_cloud().host("idle")).actions == []
    assert balance(hot_cloud().host("idle"), max_migrations=1).actions == []


def actuated(cloud, *actions):
    entries = [
        {"action_type": kind, "resource_id": ident, "input_parameters": inputs}
        for kind, ident, inputs in actions
    ]
    return make_plan(cloud.snapshot(), "actuator", {"actions": entries})


@pytest.mark.parametrize(
    ("host", "state", "why"),
    [
        ("a", "off", "a has 1 guest: a1"),
        ("idle", "off", "no consolidation has emptied and disabled idle"),
        ("dead", "on", "trimtab did not switch dead off"),
    ],
)
def test_the_actuator_refuses_a_host_that_is_not_trimtabs(host, state, why):
    cloud = quiet_cloud().host("idle").host("dead", state="down")
    plan = actuated(cloud, ("change_node_power_state", host, {"state": state}))
    assert plan.actions == [] and why in plan.unresolved[0].reason


def test_the_actuator_can_wake_a_host_and_move_a_guest_to_it():
    cloud = quiet_cloud()
    plan = actuated(
        cloud,
        ("change_node_power_state", "ironics-uuid", {"state": "on", "resource_name": "z"}),
        ("change_nova_service_state", "z", {"state": "enabled"}),
        ("migrate", "a1", {"source_node": "a", "destination_node": "z"}),
    )
    assert (bench := Bench(cloud)).succeeds(plan) and bench.host_of("a1") == "z"


def test_the_actuator_says_how_to_name_a_host():
    with pytest.raises(InputError, match="resource_name must be the host's name"):
        actuated(quiet_cloud(), ("change_node_power_state", "ironics-uuid", {"state": "on"}))
