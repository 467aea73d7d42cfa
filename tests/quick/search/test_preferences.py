"""Peaks, soft groups and the RAM to copy mean the same in every strategy."""

import pytest

from tests.support.clouds import GIB, Cloud
from tests.support.planning import (
    CONSOLIDATIONS,
    HAS_TRAIT,
    NEEDS_TRAIT,
    OFF_A,
    checked_plan,
    moves,
)
from trimtab.load.measures import CPU, RAM

every_strategy = pytest.mark.parametrize("strategy", OFF_A)
either_order = pytest.mark.parametrize("order", [1, -1], ids=["listed first", "listed last"])


def one_must_leave(**cores_by_host):
    """Every strategy moves g off A. Each other host has one locked guest, such as `on-B`."""
    cloud = Cloud().host("A", 4).guest("g", "A", 3.6, **NEEDS_TRAIT)
    for host, cores in cores_by_host.items():
        cloud.host(host, 32, **HAS_TRAIT).guest(f"on-{host}", host, cores, 32, locked=True)
    return cloud


def usage_of(cloud, name):
    return next(each for each in cloud.data["instances"] if each["id"] == name)["usage"]


@every_strategy
@either_order
def test_a_steady_host_is_chosen_over_a_cooler_one_that_peaked(strategy, order):
    cloud = one_must_leave(**dict([("B", 2), ("C", 4)][::order]))
    usage_of(cloud, "on-B")["cpu_percent_peak"] = 95
    assert moves(checked_plan(cloud, strategy)) == [("g", "C")]


@every_strategy
@pytest.mark.parametrize("partner", ["B", "C"])
@pytest.mark.parametrize("policy", ["soft-affinity", "soft-anti-affinity"])
def test_a_soft_group_chooses_between_good_destinations(strategy, partner, policy):
    cloud = one_must_leave(B=2, C=4).group(policy, "g", f"on-{partner}")
    [(_, destination)] = moves(checked_plan(cloud, strategy))
    assert (destination == partner) == (policy == "soft-affinity")


@every_strategy
def test_the_only_helpful_move_is_made_though_it_harms_a_soft_group(strategy):
    plan = checked_plan(one_must_leave(B=2).group("soft-anti-affinity", "g", "on-B"), strategy)
    assert moves(plan) == [("g", "B")]
    assert any("group-1" in warning for warning in plan.warnings)


@pytest.mark.parametrize("strategy", ["workload_balance", "workload_stabilization"])
@pytest.mark.parametrize("member", ["one", "two"])
def test_of_two_like_guests_the_one_whose_move_helps_its_soft_group_goes(strategy, member):
    cloud = Cloud("A", "B").guest("fixed", "A", 4, locked=True).guest("on-B", "B", 3, locked=True)
    cloud.guest("one", "A", 3.5).guest("two", "A", 3.5).group("soft-anti-affinity", member, "fixed")
    assert moves(checked_plan(cloud, strategy)) == [(member, "B")]


def large_and_small(order, *hosts):
    cloud = Cloud().host("A", 8, 512).host("B", 8, 512)
    for host, (name, gib) in zip(hosts, [("large", 256), ("small", 2)][::order], strict=True):
        cloud.guest(name, host, 3, gib=gib, used_gib=gib / 2)
    return cloud


@either_order
@pytest.mark.parametrize(
    "strategy", ["workload_balance", "workload_stabilization", "policy_repair"]
)
def test_of_two_equally_useful_guests_the_one_with_less_ram_moves(strategy, order):
    cloud = large_and_small(order, "A", "A").group("anti-affinity", "large", "small")
    assert moves(checked_plan(cloud, strategy)) == [("small", "B")]


@either_order
@pytest.mark.parametrize("strategy", CONSOLIDATIONS)
def test_of_two_hosts_the_one_with_less_ram_to_copy_is_freed(strategy, order):
    plan = checked_plan(large_and_small(order, "A", "B"), strategy)
    assert [move.instance for move in plan.moves] == ["small"]


@either_order
def test_a_split_affinity_group_gathers_where_less_ram_is_copied(order):
    cloud = large_and_small(order, "A", "B").group("affinity", "large", "small")
    cloud.data["server_groups"][0]["members"] = ["large", "small"][::order]
    assert [move.instance for move in checked_plan(cloud, "policy_repair").moves] == ["small"]


@either_order
@pytest.mark.parametrize("strategy", ["host_maintenance", "policy_repair"])
@pytest.mark.parametrize("hosts", ["BB", "BC"])
def test_the_guest_with_less_ram_makes_room(strategy, order, hosts):
    cloud = Cloud("A").guest("g", "A", 1, vcpus=4, **NEEDS_TRAIT).host("spare", 16, 512)
    for host in sorted(set(hosts)):
        cloud.host(host, 4 * hosts.count(host), 512, cpu_allocation_ratio=1, **HAS_TRAIT)
    for host, (name, gib) in zip(hosts, [("large", 256), ("small", 2)][::order], strict=True):
        cloud.guest(name, host, 1, vcpus=4, gib=gib, used_gib=gib / 2)
    assert [move.instance for move in checked_plan(cloud, strategy).moves] == ["small", "g"]


@pytest.mark.parametrize("strategy", ["workload_balance", "policy_repair"])
@pytest.mark.parametrize(
    ("minimize", "domain", "moved"),
    [
        ("moves", None, "ram"),
        ("data", None, "ram"),
        ("ram", None, "disk"),
        ("data", "ceph", "disk"),
    ],
)
def test_local_disks_count_in_the_cost_of_a_move(strategy, minimize, domain, moved):
    cloud = Cloud().host("A", 8, 512, storage_domain=domain)
    cloud.host("B", 8, 512, storage_domain=domain).group("anti-affinity", "disk", "ram")
    cloud.guest("ram", "A", 3, gib=64, volume_backed=True).guest("disk", "A", 3, gib=8)
    cloud.data["flavors"][-1]["disk_gb"] = 500
    assert moves(checked_plan(cloud, strategy, minimize=minimize)) == [(moved, "B")]


def one_large_or_two_small(cloud, host):
    cloud.guest("large", host, 4, gib=256, used_gib=128)
    return cloud.guest("small-1", host, 2).guest("small-2", host, 2)


def cases_of_least_ram():
    busy = Cloud().host("A", 16, 512).host("B", 16, 512).guest("fixed", "A", 5, locked=True)
    one_large_or_two_small(busy.guest("on-B", "B", 4, locked=True), "A")
    yield "workload_balance", busy, {}
    yield "workload_stabilization", busy, {"thresholds": {CPU: 0.05}}
    full = Cloud("A").guest("g", "A", 1, vcpus=4, **NEEDS_TRAIT).host("spare", 16, 512)
    one_large_or_two_small(full.host("B", 8, 512, cpu_allocation_ratio=1, **HAS_TRAIT), "B")
    yield "host_maintenance", full, {}
    yield "policy_repair", full, {}
    apart = Cloud().host("A", 16, 512).host("B", 16, 512).guest("large", "A", 4, gib=256)
    apart.guest("small-1", "B", 2).guest("small-2", "B", 2)
    yield "basic", apart, {}
    yield "policy_repair", apart.group("affinity", "large", "small-1", "small-2"), {}


@pytest.mark.parametrize(
    ("strategy", "snapshot", "parameters"),
    [
        pytest.param(name, cloud.snapshot(), own, id=name)
        for name, cloud, own in cases_of_least_ram()
    ],
)
def test_minimize_chooses_between_one_large_guest_and_two_small(strategy, snapshot, parameters):
    for unit, expected in (("moves", {"large"}), ("ram", {"small-1", "small-2"})):
        plan = checked_plan(snapshot, strategy, minimize=unit, **parameters)
        assert {move.instance for move in plan.moves} - {"g"} == expected
        assert plan.outcome == "solved"


def test_a_host_that_is_short_of_ram_is_relieved_along_with_one_that_is_short_of_cpu():
    cloud = Cloud("A", "B", "C").guest("busy-1", "B", 6).guest("busy-2", "B", 6)
    cloud.guest("small", "A", 0.1, gib=16, used_gib=15).guest(
        "large", "A", 0.1, gib=48, used_gib=47
    )
    plan = checked_plan(cloud, "workload_balance", threshold=25, thresholds={CPU: 60, RAM: 85})
    assert (plan.outcome, plan.optimal) == ("solved", True)
    assert sorted(move.source for move in plan.moves) == ["A", "B"]
    assert "small" in dict(moves(plan))
    usage_of(cloud, "large")["ram_mb"] = 48 * GIB
    for guest in cloud.data["instances"][2:]:
        guest["locked"] = True
    plan = checked_plan(cloud, "workload_balance", threshold=25, thresholds={CPU: 60, RAM: 85})
    assert (plan.outcome, [each.host for each in plan.unresolved]) == ("partial", ["A"])
