"""Hosts have 16 cores and 64 GiB unless a test says otherwise."""

import json
from itertools import product
from random import Random

import pytest
from typer.testing import CliRunner

from tests.support.clouds import Cloud
from trimtab.api import (
    InputError,
    Plan,
    Proposal,
    Strategy,
    check_failover,
    make_plan,
    write_json,
)
from trimtab.cli.main import app
from trimtab.model.plan import Move


def stranded(cloud, **options):
    return {
        each.host: {guest.id: why.rule for guest, why in each.stranded}
        for each in check_failover(cloud.snapshot(), **options)
    }


def test_guests_that_each_fit_must_fit_together():
    cloud = Cloud("A", "B").guest("b", "B", gib=24).guest("a1", "A", gib=30)
    assert stranded(cloud) == {}
    assert stranded(cloud.guest("a2", "A", gib=20)) == {
        "A": {"a2": "crowded"},
        "B": {"b": "capacity:MEMORY_MB"},
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"locked": True},
        {"metadata": {"optimize": "false"}},
        {"state": "error"},
        {"task_state": "rebooting"},
        {"cores": None},
    ],
)
def test_what_holds_back_a_migration_does_not_hold_back_a_restart(fields):
    newer = {"hypervisor_version": 9_000_000, "cpu_info": {"features": ["avx2", "avx512f"]}}
    cloud = Cloud().host("A", capabilities=newer, state="down").zone("east", "A")
    cloud.host("B", capabilities={"cpu_info": {"features": ["avx2"]}})
    assert stranded(cloud.guest("g", "A", **fields)) == {}


@pytest.mark.parametrize(
    ("host", "guest", "rule"),
    [
        ({"status": "disabled"}, {}, "no_other_host"),
        ({"state": "down"}, {}, "no_other_host"),
        ({"cell": "other"}, {}, "cell"),
        ({"allocated": {"MEMORY_MB": 65_000}}, {}, "capacity:MEMORY_MB"),
        ({}, {"pinned_availability_zone": "east"}, "availability_zone"),
        ({}, {"specs": {"trait:CUSTOM_X": "required"}}, "required_trait"),
        ({}, {"specs": {"hw:tpm_version": "2.0"}}, "vtpm"),
        ({}, {"specs": {"hw:numa_nodes": "2"}}, "unverified"),
    ],
)
def test_the_schedulers_rules_hold(host, guest, rule):
    cloud = Cloud("A").host("B", **host).zone("east", "A").guest("g", "A", **guest)
    assert stranded(cloud) == {"A": {"g": rule}}


def test_unverified_guests_can_be_taken_on_trust():
    cloud = Cloud("A", "B").guest("g", "A", specs={"hw:numa_nodes": "2"})
    assert stranded(cloud, allow_unverified=True) == {}


def test_groups_hold_among_the_restarting_guests_too():
    cloud = Cloud("A", "B").guest("g1", "A").guest("g2", "A").group("anti-affinity", "g1", "g2")
    assert stranded(cloud) == {"A": {"g2": "crowded"}}
    assert stranded(cloud.host("C")) == {}
    assert stranded(cloud.guest("g3", "A").group("affinity", "g3")) == {
        "A": {"g3": "ServerGroupAffinityFilter"}
    }


def test_a_guest_follows_the_one_that_its_hint_names():
    cloud = Cloud("A", "B", "C").guest("follower", "A", gib=8, scheduler_hints={"same_host": ["g"]})
    assert stranded(cloud.guest("g", "A")) == {}


def test_a_guest_goes_where_its_follower_fits_too():
    cloud = Cloud("A").host("B", gib=128).host("C", traits=["CUSTOM_X"]).guest("g", "A")
    needs = {"specs": {"trait:CUSTOM_X": "required"}, "scheduler_hints": {"same_host": ["g"]}}
    assert stranded(cloud.guest("follower", "A", **needs)) == {}


def test_other_resource_classes_are_counted():
    cloud = Cloud().host("A", inventories={"VGPU": {"total": 2}})
    cloud.host("B", inventories={"VGPU": {"total": 1}})
    for name in ("g1", "g2"):
        cloud.guest(name, "A", specs={"resources:VGPU": "1"})
    assert stranded(cloud, allow_unverified=True) == {"A": {"g2": "crowded"}}


def test_a_guest_in_flight_holds_room_at_both_ends():
    cloud = Cloud("A", "B", "C").guest("moving", "B", gib=40).migration("moving", "B", "C")
    assert stranded(cloud.guest("g", "A", gib=30))["A"] == {"g": "capacity:MEMORY_MB"}


def test_it_never_finds_room_that_brute_force_does_not_and_seldom_misses_any():
    rng, possible, missed = Random(1), 0, 0
    for _ in range(200):
        sizes = [(rng.randint(1, 8), rng.randint(2, 12)) for _ in range(6)]
        rooms = [(rng.randint(8, 14), rng.randint(12, 20)) for _ in range(3)]
        cloud = Cloud().host("A", 64, 128, status="disabled")
        for number, (vcpus, gib) in enumerate(rooms):
            cloud.host(f"h{number}", vcpus, gib, cpu_allocation_ratio=1.0)
        for number, (vcpus, gib) in enumerate(sizes):
            cloud.guest(f"g{number}", "A", vcpus=vcpus, gib=gib)
        fits = any(
            all(
                sum(size[k] for size, at in zip(sizes, places, strict=True) if at == host) <= most
                for host, room in enumerate(rooms)
                for k, most in enumerate(room)
            )
            for places in product(range(3), repeat=6)
        )
        found = not stranded(cloud)
        assert fits or not found
        possible, missed = possible + fits, missed + (fits and not found)
    assert possible > 50
    assert missed <= 0.02 * possible


def one_failover_host(*more):
    """A is hot. Only B could take `big`. It is the coolest home for g, but has no room for both."""
    cloud = Cloud("A", "B", "C").guest("fixed", "A", 10, gib=26, locked=True)
    cloud.guest("g", "A", 4, gib=16).guest("big", "C", 12, gib=60, locked=True)
    for name in more:
        cloud.host(name, gib=32).guest(f"on-{name}", name, 2, locked=True)
    return cloud.snapshot()


@pytest.mark.parametrize(
    ("strategy", "given"), [("workload_balance", {"threshold": 80}), ("workload_stabilization", {})]
)
def test_keep_failover_steers_a_strategy_to_another_host(strategy, given):
    cloud = one_failover_host("D")
    careless = make_plan(cloud, strategy, given)
    assert [each.host for each in check_failover(cloud, careless)] == ["C"]
    plan = make_plan(cloud, strategy, given | {"keep_failover": True})
    assert [(move.instance, move.destination) for move in plan.moves] == [("g", "D")]
    assert check_failover(cloud, plan) == []


def test_keep_failover_is_named_when_it_leaves_a_host_hot():
    plan = make_plan(one_failover_host(), parameters={"threshold": 80, "keep_failover": True})
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert "(keep_failover)" in plan.unresolved[0].reason


class FirstHost(Strategy):
    name = "first_host"

    def will_do(self, guest, host):
        return self.verify_destination(guest, host)

    def propose(self):
        guest = self.cluster.instances["g"]
        host = next(host for host in self.cluster.hosts[1:] if self.will_do(guest, host))
        return Proposal("Moves g.", [self.relocate(guest, host, "It is g.")])


class Heedless(FirstHost):
    def will_do(self, guest, host):
        return True


def test_keep_failover_holds_for_plug_ins():
    cloud, careful = one_failover_host("D"), {"keep_failover": True}
    assert make_plan(cloud, FirstHost).moves[0].destination == "B"
    assert make_plan(cloud, FirstHost, careful).moves[0].destination == "D"
    withheld = make_plan(cloud, Heedless, careful)
    assert (withheld.outcome, withheld.moves, withheld.unresolved[0].host) == ("blocked", [], "C")


def test_keep_failover_does_not_let_the_only_failover_host_be_disabled():
    given = {"maintenance_node": "B", "keep_failover": True}
    plan = make_plan(one_failover_host("D"), "host_maintenance", given)
    assert (plan.outcome, plan.actions) == ("blocked", [])


def test_the_command_judges_the_cloud_now_or_after_a_plan(tmp_path):
    cloud, plan = tmp_path / "cloud.json", tmp_path / "plan.json"
    write_json(cloud, one_failover_host("D"))
    write_json(plan, make_plan(one_failover_host("D"), parameters={"threshold": 80}))

    def check(*more):
        return CliRunner().invoke(app, ["check", str(cloud), "--failover", *more])

    assert (check().exit_code, "can all restart" in check().stdout) == (0, True)
    after = check(str(plan))
    assert (
        after.exit_code,
        "If C fails, no new host is found for 1 of 1 guest.\n    - big:" in after.stdout,
    ) == (1, True)
    found = json.loads(check(str(plan), "--format", "json").stdout)
    assert (found["rejected"], found["hosts"], found["exposed"]) == (0, 4, 1)
    assert found["exposures"][0]["stranded"][0]["reason"] == "capacity:MEMORY_MB"


@pytest.mark.parametrize(("guest", "host"), [("gone", "B"), ("a", "gone")])
def test_a_plan_for_another_cloud_is_bad_input(guest, host):
    plan = Plan(moves=[Move(instance=guest, source="A", destination=host)])
    with pytest.raises(InputError, match=r"there is no \w+ 'gone'"):
        check_failover(Cloud("A", "B").guest("a", "A").snapshot(), plan)
