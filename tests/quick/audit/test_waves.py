import math
import random

import pytest

from tests.support.clouds import Cloud
from trimtab.maintenance.waves import plan_waves
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_cloud, check_plan


def filled(seed, sizes, share):
    rng, cloud, used = random.Random(seed), Cloud(), 0
    for number, size in enumerate(sizes):
        cloud.host(f"h{number}", 64, size)
        left = int(size * min(1, share * rng.uniform(0.85, 1.15)))
        while left:
            gib = rng.choice([each for each in (1, 2, 4, 8, 16) if each <= left])
            cloud.guest(f"g{used}", f"h{number}", gib=gib)
            left, used = left - gib, used + gib
    return cloud.snapshot(), used


def walk(snapshot, waves):
    """Checks each plan on the cloud that it will find, and returns the cloud at the end."""
    for hosts, plan in waves.rounds:
        assert not check_plan(snapshot, plan)
        snapshot = snapshot_after(snapshot, plan)
        assert not {guest.host for guest in snapshot.instances} & set(hosts)
        ours = {h.name for h in snapshot.hosts if h.disabled_reason == "watcher_maintaining"}
        assert ours <= set(hosts)
    return snapshot_after(snapshot, waves.finish)


@pytest.mark.parametrize("share", [0.3, 0.55, 0.7, 0.8])
@pytest.mark.parametrize("sizes", [[64] * 12, [32, 64, 96] * 5], ids=["alike", "mixed"])
def test_there_is_at_most_one_wave_more_than_capacity_forces(sizes, share):
    snapshot, used = filled(1, sizes, share)
    names, free = [host.name for host in snapshot.hosts], sum(sizes) - used
    waves = plan_waves(snapshot, names)
    forced = max(math.ceil(sum(sizes) / free), math.ceil(len(sizes) / (free // min(sizes))))
    assert len(waves.rounds) <= forced + 1
    assert sorted(host for each in waves.rounds for host in each.hosts) == sorted(names)
    assert not check_cloud(walk(snapshot, waves)).violations


def test_guests_go_to_finished_hosts_even_newer_ones():
    cloud = Cloud(*"BCD").host("A", capabilities={"hypervisor_version": 9000000})
    for host in "BCD":
        cloud.guest(f"on-{host}", host, 1)
    waves = plan_waves(cloud.snapshot(), list("ABCD"), {"wave_size": 1})
    moves = [move for each in waves.rounds for move in each.plan.moves]
    assert [each.hosts for each in waves.rounds] == [["A"], ["B"], ["C"], ["D"]]
    assert [(move.instance, move.destination) for move in moves] == [
        ("on-B", "A"),
        ("on-C", "B"),
        ("on-D", "C"),
    ]


def test_a_blocked_host_is_left_out_whole_and_a_disabled_one_stays_disabled():
    cloud = Cloud(*"ABC").host("D", status="disabled", disabled_reason="broken DIMM")
    cloud.guest("locked", "A", locked=True).guest("a", "A").guest("b", "B").guest("d", "D")
    waves = plan_waves(cloud.snapshot(), list("ABCD"))
    (entry,) = waves.unresolved
    assert (waves.left_out, entry.suggestions[0].text) == (["A"], "Unlock locked.")
    after = walk(cloud.snapshot(), waves)
    assert after.hosts == cloud.snapshot().hosts
    assert {guest.host for guest in after.instances} == {"A"}


def test_a_disabled_host_that_a_guest_is_migrating_to_is_not_ready():
    cloud = Cloud(*"AB").host("C", status="disabled").guest("g", "A").migration("g", "A", "C")
    waves = plan_waves(cloud.snapshot(), ["B", "C"])
    assert ([each.hosts for each in waves.rounds], waves.left_out) == ([["B"]], ["C"])
    assert "being migrated to C" in waves.unresolved[0].reason


def test_hosts_that_only_failover_keeps_out_of_the_waves_say_so():
    cloud = Cloud(*"AB").guest("a", "A").guest("b", "B")
    waves = plan_waves(cloud.snapshot(), ["A", "B"], {"keep_failover": True})
    assert waves.rounds == []
    assert {entry.next_step for entry in waves.unresolved} == {
        "Add capacity, or plan with -p keep_failover=false."
    }
