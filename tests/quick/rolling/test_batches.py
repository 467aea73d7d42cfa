"""Which hosts share a batch, and how many moves that takes."""

import random

import pytest

from tests.support.clouds import Cloud
from tests.support.maintaining import Night
from trimtab.failover.check import check_failover
from trimtab.maintenance.batches import BatchRules, Standing
from trimtab.maintenance.failover_guard import with_enabled
from trimtab.maintenance.forecast import forecast
from trimtab.planner.effects import snapshot_after


def planned(cloud, size, **rules):
    snapshot = cloud.snapshot()
    return forecast(snapshot, BatchRules(size, **rules), Standing([h.name for h in snapshot.hosts]))


def like_hosts(seed, count, share):
    rng, cloud, guests = random.Random(seed), Cloud(), []
    for number in range(count):
        cloud.host(f"h{number}", 64, 64)
        left = int(64 * share * rng.uniform(0.8, 1.2))
        while left:
            gib = rng.choice([each for each in (1, 2, 4, 8, 16) if each <= left])
            cloud.guest(name := f"g{len(guests)}", f"h{number}", gib=gib)
            guests.append(name)
            left -= gib
    firsts = list({g["host"]: g["id"] for g in cloud.data["instances"]}.values())
    return cloud.group("anti-affinity", *rng.sample(firsts, 3))


@pytest.mark.parametrize("seed", range(12))
def test_like_hosts_in_fifths_take_at_most_five_moves_for_four_guests(seed):
    count, share = (10, 15, 20)[seed % 3], (0.2, 0.4, 0.55, 0.68)[seed % 4]
    cloud = like_hosts(seed, count, share)
    is_tight = share > 0.6  # There, failover would make the batches smaller.
    given = {"keep_failover": False} if is_tight else {}
    batches, left_out, *_ = planned(cloud, count // 5, parameters=given)
    assert not left_out
    assert max(len(batch.hosts) for batch in batches) == count // 5
    assert sum(len(batch.plan.moves) for batch in batches) <= 1.25 * len(cloud.data["instances"])


@pytest.mark.parametrize("sizes", [(10, 10, 10), (5, 15), (7, 13, 10)])
@pytest.mark.parametrize("kind", ["zone", "aggregate"])
def test_that_holds_also_if_guests_must_stay_in_their_part_of_the_cloud(sizes, kind):
    cloud = Cloud(filters=["ComputeFilter", "AggregateMultiTenancyIsolation"])
    for part, size in enumerate(sizes):
        hosts = [f"h{part}-{number}" for number in range(size)]
        for host in hosts:
            cloud.host(host, 64, 64)
            for number in range(4):
                cloud.guest(f"{host}-{number}", host, gib=8, project_id=f"p{part}")
        if kind == "zone":
            cloud.zone(f"z{part}", *hosts)
        else:
            cloud.aggregate(f"a{part}", *hosts, filter_tenant_id=f"p{part}")
    batches, left_out, *_ = planned(cloud, sum(sizes) // 5)
    assert (len(batches), left_out) == (5, [])
    assert sum(len(batch.plan.moves) for batch in batches) <= 1.25 * len(cloud.data["instances"])


def test_a_real_run_makes_no_more_moves_than_that():
    night = Night(like_hosts(1, 10, 0.5))
    report = night.run(size=2)
    assert report.succeeded
    assert len(night.state.guests) <= report.moves <= 1.25 * len(night.state.guests)


def test_a_batch_shrinks_to_keep_failover():
    cloud = like_hosts(3, 10, 0.6)
    snapshot, (batches, left_out, *_) = cloud.snapshot(), planned(cloud, 5)
    assert not check_failover(snapshot)
    assert not left_out
    for batch in batches:
        snapshot = snapshot_after(snapshot, batch.plan)
        assert not check_failover(snapshot)
        snapshot = with_enabled(snapshot, batch.hosts)
    assert len(planned(cloud, 5, parameters={"keep_failover": False}).batches) < len(batches)


def test_hosts_that_no_batch_can_spare_are_left_out_with_the_way_round():
    found = planned(Cloud(*"AB").guest("a", "A").guest("b", "B"), 1)
    assert found.left_out == ["A", "B"]
    assert "keep_failover=false" in found.unresolved[0].next_step


def test_a_cloud_that_had_no_failover_is_patched_and_told_so():
    cloud = Cloud(*"AB").guest("a", "A").guest("b", "B").host("C").zone("far", "C")
    cloud.guest("alone", "C", pinned_availability_zone="far")
    for guest in cloud.data["instances"][:2]:
        guest["pinned_availability_zone"] = "nova"
    found = planned(cloud, 1)
    assert (found.left_out, found.batches[0].loses_failover) == (["C"], True)
    assert planned(cloud, 1, parameters={"keep_failover": True}).batches == []


def test_members_of_an_anti_affinity_group_are_stopped_in_turn():
    cloud = Cloud(*"ABC").guest("a", "A").guest("b", "B").guest("c", "C")
    found = planned(cloud.group("anti-affinity", *"abc"), 3, stops_guests=True)
    assert [[guest.id for guest in batch.staying] for batch in found.batches] == [
        ["a"],
        ["b"],
        ["c"],
    ]


def test_two_members_on_one_host_are_never_stopped():
    cloud = Cloud("A").guest("a", "A").guest("b", "A")
    found = planned(
        cloud.group("anti-affinity", *"ab", max_server_per_host=2), 1, stops_guests=True
    )
    assert "one anti-affinity group" in found.unresolved[0].reason


@pytest.mark.parametrize(
    "cloud",
    [
        Cloud(*"AB").guest("a", "A", gib=40).guest("b", "B", gib=40),
        Cloud(*"AB").zone("east", "A").guest("a", "A").guest("b", "B"),
        Cloud("A").host("B", status="disabled").guest("a", "A"),
        Cloud("A").guest("a", "A", state="paused"),
    ],
    ids=["no room", "a policy", "a disabled host", "paused"],
)
def test_a_guest_that_nova_could_move_some_day_or_that_is_paused_is_not_stopped(cloud):
    found = planned(cloud, 1, stops_guests=True)
    assert "A" in found.left_out
    assert not any(batch.staying for batch in found.batches)


@pytest.mark.parametrize(("leader_is_stuck", "staying"), [(False, []), (True, ["follower"])])
def test_a_guest_that_could_follow_its_hint_to_another_host_is_not_stopped(
    leader_is_stuck, staying
):
    cloud = Cloud(*"ABC", filters=["ComputeFilter", "SameHostFilter", "ServerGroupAffinityFilter"])
    cloud.guest("one", "A").guest("two", "A").guest("free", "A").group("affinity", "one", "two")
    hints = {"same_host": ["one" if leader_is_stuck else "free"]}
    cloud.guest("follower", "A", scheduler_hints=hints)
    given = {"ignore_hints": True, "keep_failover": False}
    batches = planned(cloud, 1, stops_guests=True, parameters=given).batches
    assert [guest.id for batch in batches for guest in batch.staying] == ["one", "two", *staying]
