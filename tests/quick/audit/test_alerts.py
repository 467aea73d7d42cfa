"""No plan gives an all-clear over a fault."""

import random

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.audit.pipeline import make_plan
from trimtab.model.plan import Alert
from trimtab.model.scope import Scope

AUDITS = {
    "workload_balance": {"threshold": 50},
    "workload_stabilization": {},
    "host_maintenance": {"maintenance_node": "B"},
    "zone_migration": {"compute_nodes": [{"src_node": "B"}]},
    "basic": {},
    "vm_workload_consolidation": {},
    "node_resource_consolidation": {},
    "policy_repair": {},
    "dummy": {},
}
NEWER = {"capabilities": {"hypervisor_version": 9_000_000}}


def faulty():
    cloud = Cloud("full", "B", "C").host("dead", state="down").host("unused", state="down")
    return cloud.guest("big", "full", 1, gib=62, used_gib=62, locked=True).guest("lost", "dead", 1)


@pytest.mark.parametrize("strategy", AUDITS)
def test_every_strategy_names_dead_and_overloaded_hosts(strategy):
    plan = make_plan(faulty().snapshot(), strategy, AUDITS[strategy])
    assert plan.alerts == [Alert("dead", "down"), Alert("full", "overloaded")]
    assert "1 host is down with 1 guest: dead." in plan.summary
    assert "1 host is over 90% RAM" in plan.summary
    assert "dead (1 guest)" in plan.warnings[0]
    assert "full (96.9%)" in plan.warnings[1]


def test_the_headline_does_not_say_that_there_is_nothing_to_do(tmp_path):
    result = trimtab("plan", faulty().write(tmp_path / "cloud.json"))
    assert (result.status, result.out.split(":")[0]) == (0, "Needs attention")


def test_the_scope_and_other_threshold_decide_what_is_named():
    snapshot = faulty().snapshot()
    plan = make_plan(
        snapshot, parameters={"other_threshold": 98}, scope=Scope(exclude_hosts=("dead",))
    )
    assert plan.alerts == []


def test_a_hot_host_that_is_disabled_is_named():
    cloud = Cloud("A").host("B", status="disabled").guest("g", "B", 12).guest("h", "A", 1)
    assert make_plan(cloud.snapshot(), parameters={"threshold": 50}).summary == (
        "No host in service and in the scope is over 50% CPU. "
        "1 disabled host is over 50% CPU: B (75.0%)."
    )


@pytest.mark.parametrize("seed", range(10))
def test_overload_is_judged_after_the_moves(seed):
    rng, cloud, used = random.Random(seed), Cloud(), {}
    for host in "ABCD":
        cloud.host(host, ram_allocation_ratio=3)
        for number in range(4):
            used[name := f"{host}{number}"] = rng.randint(9, 20)
            cloud.guest(name, host, 1, gib=20, used_gib=used[name])
    given = {"maintenance_node": "A", "ram_ceiling": None}
    plan = make_plan(cloud.snapshot(), "host_maintenance", given)
    where = {name: name[0] for name in used} | {m.instance: m.destination for m in plan.moves}
    over = {h for h in "ABCD" if sum(used[g] for g in used if where[g] == h) > 0.9 * 64}
    assert {alert.host for alert in plan.alerts} == over


def test_a_replay_names_them(tmp_path):
    rows = [
        f"2026-01-05T10:{minute:02}:00Z,{guest},10,{ram}"
        for minute in (0, 5, 10)
        for guest, ram in (("big", 62 * 1024), ("lost", 1024))
    ]
    (day := tmp_path / "day.csv").write_text("\n".join(["time,instance,cpu_percent,ram_mb", *rows]))
    cloud = faulty().write(tmp_path / "cloud.json")
    summary = trimtab("replay", cloud, "--metrics", day, "--format", "json").json()["summary"]
    assert "1 host is down with 1 guest: dead." in summary
    assert "over 90% RAM (other_threshold): full (3 audits)" in summary
    assert "25% is the default" in summary


def test_the_default_threshold_is_named_with_the_mean():
    snapshot = Cloud(*"AB").guest("g", "A", 3).guest("h", "B", 1).snapshot()
    assert make_plan(snapshot).summary == (
        "No host is over 25% CPU (the default threshold; the mean is 12.5%)."
    )
    assert "default" not in make_plan(snapshot, parameters={"threshold": 30}).summary


def test_a_search_that_was_cut_short_does_not_say_that_no_move_helps():
    snapshot = Cloud(*"AB").guest("g", "A", 6).guest("h", "A", 6).snapshot()
    plan = make_plan(snapshot, parameters={"threshold": 50}, time_limit=0)
    assert not plan.moves
    assert plan.summary.endswith("the time limit ended the search before it found a move.")


@pytest.mark.parametrize("strategy", ["workload_balance", "host_maintenance", "zone_migration"])
def test_idle_hosts_with_a_newer_hypervisor_are_named_with_the_parameter(strategy):
    cloud = Cloud(*"BC").host("new-1", **NEWER).host("new-2", **NEWER)
    snapshot = cloud.guest("g", "B", 6).guest("h", "B", 6).snapshot()
    (warning,) = [
        w for w in make_plan(snapshot, strategy, AUDITS[strategy]).warnings if "idle" in w
    ]
    assert "2 idle hosts (new-1, new-2)" in warning
    assert "-p allow_newer_hypervisor=true" in warning
    allowed = make_plan(snapshot, strategy, AUDITS[strategy] | {"allow_newer_hypervisor": True})
    assert not [w for w in allowed.warnings if "idle" in w]


def test_an_idle_host_that_nova_would_refuse_is_not_blamed_on_trimtab():
    cloud = Cloud("B").host("tiny", gib=1, **NEWER).host("far").zone("west", "far").guest("g", "B")
    plan = make_plan(cloud.snapshot(), "host_maintenance", AUDITS["host_maintenance"])
    (warning,) = [w for w in plan.warnings if "idle" in w]
    assert "(far)" in warning
    assert "-p cross_zones=true" in warning
