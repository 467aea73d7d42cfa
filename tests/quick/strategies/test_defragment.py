"""`defragment` on clouds that can be checked by hand, and beside brute force."""

import math
import random

import pytest
from msgspec.structs import replace

from tests.support.brute_force import BruteForce
from tests.support.clouds import GIB, Cloud
from tests.support.command import trimtab
from tests.support.planning import HAS_TRAIT, NEEDS_TRAIT, checked_plan, moves
from trimtab.demo.generate import generate_cloud
from trimtab.errors import InputError
from trimtab.model.snapshot import Flavor
from trimtab.queries.place import place
from trimtab.scheduler.room import Wanted


def with_flavor(cloud, name="big", gib=32, vcpus=4, specs=None):
    sizes = {"vcpus": vcpus, "ram_mb": gib * GIB, "disk_gb": 10}
    cloud.data["flavors"].append({"name": name, **sizes, "extra_specs": specs or {}})
    return cloud


def scattered(*hosts, **options):
    """Each host has 24 of its 64 GiB free."""
    cloud = with_flavor(Cloud(*hosts, **options))
    for host in cloud.data["hosts"]:
        for number, gib in enumerate((8, 32)):
            cloud.guest(f"{host['name']}{number}", host["name"], gib=gib)
    return cloud


def plan_for(cloud, **parameters):
    return checked_plan(cloud, "defragment", **{"flavor": "big"} | parameters)


def fitting_after(snapshot, plan, flavor="big", **asked):
    ends = dict(moves(plan))
    guests = [replace(each, host=ends.get(each.id, each.host)) for each in snapshot.instances]
    return place(replace(snapshot, instances=guests), Wanted(flavor, None, **asked)).placed


def test_the_fewest_moves_after_which_two_fit():
    plan = plan_for(cloud := scattered("A", "B", "C", "D"), count=2)
    assert (plan.outcome, len(plan.moves), plan.optimal) == ("solved", 2, True)
    assert fitting_after(cloud.snapshot(), plan) == 2
    assert plan.summary == (
        "There is room for 0 new guests of flavor big now, and for 2 after 2 moves. "
        "No plan can make room for more than 3."
    )
    assert plan.moves[0].reason == "Frees room on A for a new guest of flavor big."


def test_nothing_moves_if_enough_fit_already():
    plan = plan_for(scattered("A", "B").host("C"), count=2)
    assert (plan.outcome, plan.efficacy["fit_before"]) == ("nothing_to_do", 2)


@pytest.mark.parametrize(
    ("given", "outcome", "cause"),
    [
        ({"count": 4}, "partial", "The free room is enough for at most 3."),
        ({"count": 3, "max_migrations": 1}, "partial", "more moves than max_migrations=1"),
        ({"count": 1, "flavor": "giant"}, "blocked", "even if it were empty"),
        ({"max_migrations": 5, "flavor": "giant"}, "blocked", "even if it were empty"),
    ],
)
def test_a_shortage_names_its_cause(given, outcome, cause):
    plan = plan_for(with_flavor(scattered("A", "B", "C", "D"), "giant", gib=65), **given)
    assert plan.outcome == outcome
    assert cause in plan.unresolved[0].reason
    assert plan.unresolved[0].next_step


def test_room_is_made_only_where_the_flavor_may_go():
    cloud = with_flavor(scattered("A", "B", "C"), "picky", **NEEDS_TRAIT)
    cloud.data["hosts"][2].update(HAS_TRAIT)
    assert [move.source for move in plan_for(cloud, flavor="picky", count=1).moves] == ["C"]


def test_room_is_made_in_the_zone_and_for_the_project():
    cloud = scattered("A", "B", "C", "D").zone("east", "A", "B").zone("west", "C", "D")
    cloud.aggregate("own", "C", filter_tenant_id="bank")
    for guest in cloud.data["instances"]:
        guest["project_id"] = "bank"
    plan = plan_for(cloud, count=1, zone="west", project="shop")
    assert moves(plan) == [("D0", "C")]


def test_a_limit_on_guests_is_room_too():
    cloud = Cloud("A", "B", filters=["NumInstancesFilter"], max_instances_per_host=2)
    cloud.data["hosts"][1]["memory_mb"] = 16 * GIB
    plan = plan_for(with_flavor(cloud).guest("x", "A").guest("y", "A"), count=1)
    assert (len(plan.moves), plan.efficacy["fit_after"]) == (1, 1)


def test_weights_choose_between_flavors():
    cloud = Cloud().host("A", **HAS_TRAIT).host("B", traits=["CUSTOM_OLD"]).host("C", gib=8)
    cloud.guest("a", "A", gib=8).guest("b", "B", gib=8)
    with_flavor(cloud, "new", gib=64, **NEEDS_TRAIT)
    with_flavor(cloud, "old", gib=64, specs={"trait:CUSTOM_OLD": "required"})
    for weights, guest in (({"new": 3, "old": 1}, "a"), ({"new": 1, "old": 3}, "b")):
        plan = plan_for(cloud, flavor=weights, max_migrations=1)
        assert [move.instance for move in plan.moves] == [guest]
        assert plan.efficacy["fit_after:new"] == (guest == "a")


def test_no_destination_is_taken_over_the_ceiling():
    cloud = with_flavor(Cloud("A", "B")).guest("a", "A", 4, gib=16)
    cloud.guest("fixed", "A", gib=24, locked=True).guest("b", "B", 10, gib=40, locked=True)
    assert plan_for(cloud, count=1).outcome == "blocked"
    assert moves(plan_for(cloud, count=1, ceiling=90)) == [("a", "B")]


def test_a_cloud_with_no_samples_is_packed_by_allocation_and_says_so():
    cloud = scattered("A", "B")
    for guest in cloud.data["instances"]:
        del guest["usage"]
    plan = plan_for(cloud, count=1)
    assert plan.outcome == "solved"
    assert any("does not check the CPU use" in warning for warning in plan.warnings)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "count or max_migrations is needed"),
        ({"count": 1, "flavor": "bigg"}, "no flavor 'bigg'. Did you mean 'big'"),
        ({"count": 1, "zone": "mars"}, "no zone 'mars'"),
        ({"count": 1, "flavor": {"big": 0}}, "parameter flavor"),
        ({"count": 1, "flavor": "[big, small]"}, "a list such as"),
        ({"count": 1, "flavor": []}, "parameter flavor"),
    ],
)
def test_bad_parameters(given, message):
    with pytest.raises(InputError, match=message):
        plan_for(scattered("A", "B"), **given)


@pytest.mark.parametrize(
    ("typed", "weights"),
    [
        ("big", {"big": 1}),
        ("32", {"32": 1}),
        ('["big", "32"]', {"big": 1, "32": 1}),
        ('{"big": 2, "32": 1}', {"big": 2, "32": 1}),
    ],
)
def test_flavors_as_typed_on_a_command_line(typed, weights):
    plan = plan_for(with_flavor(scattered("A", "B"), "32"), flavor=typed, count=1)
    assert all(f"of flavor {name} now" in plan.summary for name in weights)
    assert plan.efficacy.get("fit_after:big", plan.efficacy.get("fit_after")) == 1


class Slots(BruteForce):
    def undone(self, ends):
        free = {name: host.record.memory_mb for name, host in self.hosts.items()}
        for guest, end in zip(self.guests, ends, strict=True):
            free[end] -= self.flavor(guest).ram_mb
        if min(free.values()) < 0:
            return None
        fitting = sum(room // self.cluster.flavors["big"].ram_mb for room in free.values())
        return -min(fitting, self.given["count"] or math.inf)


@pytest.mark.parametrize("seed", range(30))
def test_plans_and_bounds_beside_brute_force(seed):
    rng, cloud = random.Random(seed), Cloud()
    names = "ABC" if seed % 2 else "ABCD"
    sizes = {
        name: rng.choices((2, 3, 5, 8, 11), k=rng.randint(1, 5 - len(names))) for name in names
    }
    for name, own in sizes.items():
        cloud.host(name, gib=sum(own) + rng.randint(0, 13))
        for number, gib in enumerate(own):
            cloud.guest(f"{name}{number}", name, gib=gib, locked=rng.random() < 0.1)
    cloud.group("anti-affinity", "A0", "B0")
    snapshot = with_flavor(cloud, gib=rng.choice((7, 10, 14)), vcpus=1).snapshot()
    given = rng.choice(({"count": rng.randint(1, 4)}, {"max_migrations": rng.randint(1, 4)}))
    plan = plan_for(snapshot, ceiling=None, **given)
    every = Slots(snapshot, plan)
    own, best = every.result_of(plan), every.best()
    assert own == best
    assert plan.efficacy["fit_at_most"] >= -best.undone
    assert (plan.lower_bound or 0) <= best.moves


@pytest.mark.parametrize("seed", range(3))
def test_the_counts_are_the_schedulers_on_clouds_with_rules(seed):
    snapshot = generate_cloud(48, seed)
    big = Flavor("big", 16, 96 * GIB, 100, extra_specs={"trait:STORAGE_DISK_SSD": "required"})
    snapshot = replace(snapshot, flavors=[*snapshot.flavors, big])
    plan = plan_for(snapshot, max_migrations=6, zone="east")
    figures = plan.efficacy
    assert figures["fit_before"] == place(snapshot, Wanted("big", None, "east")).placed
    assert figures["fit_before"] < figures["fit_after"] <= figures["fit_at_most"]
    assert figures["fit_after"] == fitting_after(snapshot, plan, zone="east")


def test_place_prints_the_options_that_make_room(tmp_path):
    file = scattered("A", "B", "C").write(tmp_path / "cloud.json")
    refused = trimtab("place", file, "--flavor", "big", "--count", "2")
    options = next(line for line in refused.out.splitlines() if "defragment" in line)
    assert options.split() == ["-s", "defragment", "-p", "flavor=big", "-p", "count=2"]
    assert "and for 2 after 2 moves" in " ".join(
        trimtab("plan", file, *options.split()).out.split()
    )


def test_place_offers_no_moves_where_room_is_short(tmp_path):
    file = scattered("A").write(tmp_path / "cloud.json")
    assert "defragment" not in trimtab("place", file, "--flavor", "big").out


def test_a_blocked_plan_counts_the_guests_that_may_not_move():
    cloud = scattered("A", "B")
    for guest in cloud.data["instances"]:
        guest["locked"] = True
    [entry] = plan_for(cloud, count=1).unresolved
    assert entry.reason.endswith("4 guests may not move at all (locked: 4).")
