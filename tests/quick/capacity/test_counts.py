"""How many fit, by hand on small clouds and against `place` on random ones."""

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.clouds import GIB, Cloud
from tests.support.random_clouds import random_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.capacity.counting import cloud_capacity
from trimtab.capacity.figures import Gain, Question
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.queries.place import place
from trimtab.scheduler.room import Wanted


def with_flavor(cloud, gib, name="new", disk_gb=10, **specs):
    flavor = {"name": name, "vcpus": 1, "ram_mb": gib * GIB, "disk_gb": disk_gb}
    cloud.data["flavors"].append(flavor | {"extra_specs": specs})
    return cloud


def filled(cloud, count, gib, hosts):
    for host in hosts:
        for number in range(count):
            cloud.guest(f"{host}{number}", host, gib=gib)
    return cloud


def counted(cloud, **asked):
    return cloud_capacity(cloud.snapshot(), Question(flavors=("new",), **asked))


def rows(cloud, **asked):
    return {g.name: g.flavors[0] for g in counted(cloud, **asked).groups if g.flavors}


@pytest.mark.parametrize("seed", range(30))
def test_the_counts_are_those_of_place(seed):
    snapshot = msgspec.convert(random_cloud(seed), Snapshot)
    whole, *groups = cloud_capacity(snapshot, Question(project="red")).groups
    assert whole.flavors
    for row in whole.flavors:
        forecast = place(snapshot, Wanted(row.flavor, None, project="red"))
        assert row.fit == forecast.placed
        assert row.scattered == forecast.scattered
        assert 0 <= row.keeping_failover <= row.fit
        assert all(row.runs_out[rule] >= hosts for rule, hosts in forecast.runs_out.items())
        for zone in (group for group in groups if group.kind == "zone"):
            fit = sum(each.fit for each in zone.flavors if each.flavor == row.flavor)
            assert fit == sum(each.guests for each in forecast.landings if each.zone == zone.name)


@pytest.mark.parametrize("seed", range(12))
def test_failover_leaves_what_the_worst_loss_of_a_host_leaves(seed):
    snapshot = msgspec.convert(random_cloud(seed, hosts=5, guests=20, rules=[]), Snapshot)

    def fits(field, **asked):
        groups = cloud_capacity(snapshot, Question(**asked)).groups
        return [getattr(row, field) for row in groups[0].flavors]

    losses = [fits("fit", without=(host.name,)) for host in snapshot.hosts]
    assert fits("keeping_failover") == [min(each) for each in zip(*losses, strict=True)]


def test_failover_costs_one_of_four_equal_hosts():
    row = rows(with_flavor(filled(Cloud(*"ABCD"), 8, 4, "ABCD"), 4))[""]
    assert (row.fit, row.keeping_failover, row.runs_out) == (32, 16, {"capacity:MEMORY_MB": 4})


def test_the_guests_of_a_down_host_restart_before_failover_is_counted():
    cloud = filled(Cloud(*"ABCD").host("E", state="down"), 8, 4, "ABCDE")
    row = rows(with_flavor(cloud, 4))[""]
    assert (row.fit, row.keeping_failover) == (32, 8)


def test_only_a_lack_of_room_makes_a_host_exposed():
    cloud = Cloud(*"ABC").guest("a", "A", gib=48).guest("b", "B", gib=24).guest("c", "C", gib=24)
    cloud.guest("mate", "C").group("affinity", "c", "mate")
    assert counted(with_flavor(cloud, 4)).groups[0].exposed == 1


@pytest.mark.parametrize("store", [{"storage_domain": "ceph"}, {}])
def test_a_shared_store_counts_once(store):
    cloud = Cloud().zone("east", "A", "B").zone("west", "C")
    for name in "ABC":
        cloud.host(name, disk_gb=50_000, **store)
    found = counted(with_flavor(cloud.guest("old", "C"), 1, disk_gb=5000))
    for group in found.groups:
        (row,) = group.flavors
        assert (row.fit, row.scattered, group.free["DISK_GB"]) == (9, 0, 49_990)
    assert list(found.groups[0].flavors[0].runs_out) == ["shared_disk"]
    assert [group.flavors[0].keeping_failover for group in found.groups] == [9, 9, 0]
    assert any("shared disk store runs out" in each for each in found.warnings)
    assert rows(cloud, add=5, like="A")[""].fit == 9


def test_pools_are_the_aggregates_that_are_asked_for_or_kept():
    cloud = Cloud(
        *"ABCD", filters=["AggregateInstanceExtraSpecsFilter", "AggregateMultiTenancyIsolation"]
    )
    cloud.aggregate("ssd", "A", "B", disk="ssd").aggregate("rack", "C", rack="1")
    cloud.aggregate("bank", "D", filter_tenant_id="p1, p2", tier="gold")
    with_flavor(cloud, 16, "fast", **{"aggregate_instance_extra_specs:disk": "ssd"})
    with_flavor(cloud, 8, "gold", **{"aggregate_instance_extra_specs:tier": "gold"})
    with_flavor(with_flavor(cloud, 32), 128, "huge")
    groups = cloud_capacity(cloud.snapshot()).groups
    found = {g.name: [(r.flavor, r.fit, r.project) for r in g.flavors] for g in groups}
    assert list(found) == ["", "nova", "bank", "ssd"]
    assert found[""] == [("new", 6, None), ("fast", 8, None), ("gold", 8, "p1"), ("huge", 0, None)]
    assert found["bank"] == [("new", 2, "p1"), ("gold", 8, "p1")]
    assert "max_unit" in groups[0].flavors[-1].refused
    assert {name: row.fit for name, row in rows(cloud, aggregates=("rack",)).items()} == {"rack": 2}


def test_the_gain_of_defragmenting_is_what_the_plan_gives():
    cloud = filled(Cloud(*"ABCD"), 2, 10, "ABCD").zone("east", "A", "B").zone("west", "C", "D")
    found = rows(with_flavor(cloud, 60), max_migrations=2)
    assert [(r.fit, r.scattered, r.defragmented) for r in found.values()] == [
        (0, 2, Gain(1, 2)),
        (0, 1, Gain(1, 2)),
        (0, 1, Gain(1, 2)),
    ]
    plan = make_plan(cloud.snapshot(), "defragment", {"flavor": "new", "max_migrations": 2})
    after = cloud_capacity(snapshot_after(cloud.snapshot(), plan), Question(flavors=("new",)))
    assert after.groups[0].flavors[0].fit == 1


def test_the_guests_of_lost_hosts_take_room_on_the_others():
    cloud = with_flavor(filled(Cloud(*"ABCD"), 6, 4, "ABCD").aggregate("rack", "A", "B"), 4)
    found = counted(cloud, without=("aggregate:rack",))
    assert (found.groups[0].flavors[0].fit, found.stranded) == (8, [])
    assert found.question.without == ("A", "B")
    found = counted(cloud, without=("[ABC]",))
    assert [each.lacks_room for each in found.stranded] == [True] * 8
    assert rows(cloud, without=("[ABC]",), add=1, like="A")[""].fit == 8
    assert len(counted(cloud, without=("*",)).stranded) == 24


def test_more_room_would_not_help_a_guest_that_is_pinned_to_a_lost_zone():
    cloud = Cloud(*"ABC").zone("east", "A", "B").guest("g", "A", pinned_availability_zone="east")
    (stranded,) = counted(with_flavor(cloud, 4), without=("zone:east",)).stranded
    assert (stranded.instance, stranded.lacks_room) == ("g", False)


def test_a_loss_keeps_leaked_allocations_and_counts_a_moving_guest_once():
    cloud = Cloud("A").host("B", allocated={"MEMORY_MB": 16 * GIB})
    cloud.guest("moving", "A", gib=8).migration("moving", "A", "B").guest("still", "A", gib=8)
    assert rows(with_flavor(cloud, 4), without=("A",))[""].fit == (64 - 16 - 8) // 4


def test_added_hosts_are_empty_in_service_and_in_the_models_groups():
    cloud = Cloud("A").host("B", gib=128, status="disabled", allocated={"MEMORY_MB": 4096})
    with_flavor(cloud.zone("east", "A").zone("west", "B").guest("g", "B"), 32)
    found = rows(cloud, add=2, like="B")
    assert {name: row.fit for name, row in found.items()} == {"": 10, "east": 2, "west": 8}


def test_a_cloud_with_no_host_has_no_room():
    snapshot = replace(with_flavor(Cloud("A"), 1).snapshot(), hosts=[])
    assert cloud_capacity(snapshot).groups[0].flavors[0].fit == 0
