"""What would unblock it."""

import shlex

import msgspec
import pytest

from tests.support.clouds import Cloud
from tests.support.random_clouds import random_cloud
from trimtab.audit.advice.changes import changed, setting, settings_of
from trimtab.audit.pipeline import make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.model.plan import Change
from trimtab.model.snapshot import Snapshot

SEEDS = 25
SSD = {"aggregate_instance_extra_specs:disk": "ssd"}
DRAIN = ("host_maintenance", {"maintenance_node": "A"})
BALANCE = ("workload_balance", {"threshold": 50})
NEWER = {"capabilities": {"hypervisor_version": 9000000}}
OFF = {"status": "disabled", "disabled_reason": "fan"}


def hot(cloud, **fields):
    return cloud.guest("fixed", "A", 7, state="rescued").guest("g", "A", 4, **fields)


CASES = {
    "unlock": (lambda: Cloud(*"AB").guest("g", "A", locked=True), DRAIN, ["Unlock g."]),
    "enable": (
        lambda: Cloud("A").host("B", **OFF).guest("g", "A"),
        DRAIN,
        ["Enable B (disabled for: fan)."],
    ),
    "both": (
        lambda: Cloud("A").host("B", **OFF).guest("g", "A", metadata={"optimize": "false"}),
        DRAIN,
        ["Take optimize=false off g, and enable B (disabled for: fan)."],
    ),
    "aggregate": (
        lambda: Cloud(*"AB").aggregate("fast", "A", disk="ssd").guest("g", "A", specs=SSD),
        DRAIN,
        ["Add B to aggregate fast."],
    ),
    "a parameter before the cloud": (
        lambda: Cloud("A").host("B", **OFF).host("C", **NEWER).guest("g", "A"),
        DRAIN,
        ["Plan with -p allow_newer_hypervisor=true."],
    ),
    "unlocking would not be enough": (
        lambda: Cloud("A").host("B", gib=1).guest("g", "A", locked=True),
        DRAIN,
        [],
    ),
    "an aggregate would shut out a resident": (
        lambda: (
            Cloud(*"AB", limit_tenants_to_placement_aggregate=True)
            .aggregate("red", "A", filter_tenant_id="red")
            .guest("g", "A", project_id="red")
            .guest("resident", "B", project_id="blue")
        ),
        DRAIN,
        [],
    ),
    "its own host": (
        lambda: Cloud("A").aggregate("fast", disk="ssd").guest("g", "A", specs=SSD),
        ("policy_repair", {}),
        ["Add A to aggregate fast."],
    ),
    "a named destination": (
        lambda: Cloud(*"AC").host("B", **OFF).guest("g", "A"),
        ("zone_migration", {"compute_nodes": [{"src_node": "A", "dst_node": "B"}]}),
        ["Enable B (disabled for: fan)."],
    ),
    "a hot host": (
        lambda: hot(Cloud(*"AB"), locked=True),
        BALANCE,
        ["Unlock g.", "Plan with -p threshold=69."],
    ),
    "a threshold under the host's load": (
        lambda: hot(Cloud(*"AB")).guest("load", "B", 5, locked=True),
        BALANCE,
        ["Plan with -p threshold=57."],
    ),
}


@pytest.mark.parametrize(("cloud", "audit", "texts"), CASES.values(), ids=CASES)
def test_the_smallest_change_is_offered(cloud, audit, texts):
    (entry,) = make_plan(cloud().snapshot(), *audit).unresolved
    assert [suggestion.text for suggestion in entry.suggestions] == texts


def test_a_host_gets_all_its_guests_unlocked_if_no_fewer_will_do():
    cloud = Cloud(*"ABC").guest("fixed", "A", 7, state="rescued")
    cloud.guest("g", "A", 4, locked=True).guest("h", "A", 4, locked=True)
    (entry,) = make_plan(cloud.snapshot(), *BALANCE).unresolved
    assert entry.suggestions[0].text == "Unlock g, and unlock h."


@pytest.mark.parametrize("strategy", ["host_maintenance", "workload_balance"])
def test_what_works_for_a_part_of_a_large_cloud_works_for_the_whole(strategy):
    snapshot = generate_cloud(60, seed=3)
    hosts = [host.name for host in snapshot.hosts[:10]]
    given = {"maintenance_node": hosts} if strategy == "host_maintenance" else {"threshold": 16}
    entries = make_plan(snapshot, strategy, given).unresolved
    assert entries == make_plan(snapshot, strategy, given).unresolved
    offers = [(entry, each.changes) for entry in entries for each in entry.suggestions]
    assert offers
    for entry, changes in offers[:4]:
        cloud = changed(snapshot, changes)
        again = make_plan(cloud, strategy, given | settings_of(changes), suggest=False)
        assert (entry.host, entry.instance) not in {(e.host, e.instance) for e in again.unresolved}


def test_the_plan_says_where_the_work_ran_out():
    cloud = Cloud("B")
    for number in range(100):
        cloud.host(f"h{number}").guest(f"g{number}", f"h{number}", 10, locked=True)
    plan = make_plan(cloud.snapshot(), *BALANCE)
    advised = [entry.host for entry in plan.unresolved if entry.suggestions]
    assert 0 < len(advised) < 100
    assert plan.warnings[-1].startswith(
        f"trimtab stopped looking for fixes at {plan.unresolved[len(advised)].host}, because it "
        "reached its limit on trial plans."
    )


def test_a_value_of_null_is_written():
    changes = [setting("max_migrations", None), Change("unlock", instance="g")]
    assert msgspec.json.decode(msgspec.json.encode(changes)) == [
        {"kind": "set_parameter", "parameter": "max_migrations", "value": None},
        {"kind": "unlock", "instance": "g"},
    ]


def left(plan):
    return {entry.instance or entry.host for entry in plan.unresolved}


@pytest.mark.parametrize("strategy", ["workload_balance", "host_maintenance", "policy_repair"])
def test_on_a_small_cloud_a_suggestion_holds_for_the_plan_that_the_user_then_gets(strategy):
    offers = 0
    for seed in range(SEEDS):
        snapshot = msgspec.convert(random_cloud(seed, hosts=4, guests=12), Snapshot)
        given = {
            "workload_balance": {"threshold": 15 + 5 * (seed % 5)},
            "host_maintenance": {"maintenance_node": snapshot.hosts[0].name},
        }.get(strategy, {})
        plan = make_plan(snapshot, strategy, given)
        for entry in plan.unresolved:
            for changes in (suggestion.changes for suggestion in entry.suggestions):
                cloud, parameters = changed(snapshot, changes), given | settings_of(changes)
                again = make_plan(cloud, strategy, parameters, suggest=False)
                assert left(again) <= left(plan) - {entry.instance or entry.host}, (seed, changes)
                offers += 1
    assert offers >= 5


@pytest.mark.parametrize(("cores", "raised"), [(1, {}), (12, {"instance_cpu_usage": 75})])
def test_each_of_several_thresholds_that_a_host_is_over_is_raised(cores, raised):
    snapshot = Cloud("A").guest("g", "A", cores, gib=48, used_gib=48).snapshot()
    thresholds = {"instance_cpu_usage": 60, "instance_ram_usage": 50}
    plan = make_plan(snapshot, parameters={"thresholds": thresholds})
    (suggestion,) = plan.unresolved[0].suggestions
    raised = raised | {"instance_ram_usage": 75}
    assert suggestion.changes == tuple(setting(f"thresholds.{k}", v) for k, v in raised.items())
    name, _, value = shlex.split(suggestion.text.removesuffix("."))[-1].partition("=")
    assert make_plan(snapshot, parameters={name: value}).outcome == "nothing_to_do"


@pytest.mark.parametrize(
    ("given", "text"),
    [
        ({}, "Plan with -p parking=true."),
        ({"max_migrations": 2}, "Plan with -p max_migrations=null -p parking=true."),
    ],
)
def test_parking_is_suggested_for_a_swap_between_full_hosts(given, text):
    cloud = Cloud().host("A", gib=8).host("B", 32, gib=8).host("C", 1, gib=8)
    cloud.guest("busy", "A", 12, gib=8).guest("idle", "B", 0.9, gib=8)
    plan = make_plan(cloud.snapshot(), parameters={"threshold": 50} | given)
    assert plan.outcome == "blocked"
    assert plan.unresolved[0].suggestions[0].text == text
