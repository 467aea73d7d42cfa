"""The loss of a whole failure domain: the check, and `keep_failover`."""

import itertools
from collections import Counter
from random import Random

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.domains import racks, random_racks
from tests.support.maintaining import Night
from tests.support.planning import checked_plan, first_plan
from trimtab.api import InputError, check_failover, make_plan
from trimtab.model.power import FREED


def stranded(snapshot, plan=None, domain="rack"):
    found = check_failover(snapshot, plan, domain=domain)
    return Counter({each.host: len(each.stranded) for each in found})


def survives(snapshot, rack):
    """By trying every placement of the rack's guests. RAM is all that runs out."""
    ram = {each.name: each.ram_mb for each in snapshot.flavors}
    lost = [guest for guest in snapshot.instances if guest.host[0] == rack]
    others = [host.name for host in snapshot.hosts if host.name[0] != rack]
    for hosts in itertools.product(others, repeat=len(lost)):
        where = {g.id: g.host for g in snapshot.instances} | {
            guest.id: host for guest, host in zip(lost, hosts, strict=True)
        }
        used = Counter()
        for guest in snapshot.instances:
            used[where[guest.id]] += ram[guest.flavor]
        groups = [[where[each] for each in group.members] for group in snapshot.server_groups]
        if max(used.values()) <= 64 * 1024 and all(len({*g}) == len(g) for g in groups):
            return True
    return False


def test_the_check_agrees_with_brute_force():
    seen = Counter()
    for seed in range(60):
        snapshot = random_racks(Random(seed), 7, gib=(16, 24, 32), most_hosts=2).snapshot()
        found = stranded(snapshot)
        for rack in "abc":
            is_safe = survives(snapshot, rack)
            assert is_safe == (f"rack={rack}" not in found), (seed, rack)
            seen[is_safe] += 1
    assert min(seen[True], seen[False]) > 20


def two_full_hosts_in_one_rack():
    return racks(a=2, b=1).guest("x", "a1", gib=40).guest("y", "a2", gib=40)


def test_a_cloud_that_can_lose_any_host_may_not_be_able_to_lose_a_rack():
    snapshot = two_full_hosts_in_one_rack().snapshot()
    assert check_failover(snapshot) == []
    [exposure] = check_failover(snapshot, domain="rack")
    assert (exposure.host, exposure.guests, len(exposure.lacking_room)) == ("rack=a", 2, 1)


def test_a_host_with_two_values_is_in_both_domains_and_one_with_none_is_alone():
    cloud = Cloud("A", "B", "C").aggregate("one", "A", feed="1").aggregate("both", "B", feed="1, 2")
    cloud.guest("x", "A", gib=40).guest("y", "B", gib=40).guest("z", "C", gib=40)
    assert stranded(cloud.snapshot(), domain="feed") == {"feed=1": 2, "feed=2": 1, "C": 1}


def test_the_guests_of_a_dead_host_take_their_room_first():
    cloud = racks(a=1, b=1).host("dead", state="down").aggregate("more", "dead", rack="a")
    cloud.guest("x", "dead", gib=40).guest("y", "b1", gib=40)
    assert stranded(cloud.snapshot()) == {"rack=a": 1, "rack=b": 1}


def kinds(cloud, domain=None):
    found = check_failover(cloud.snapshot(), domain=domain)
    return (
        {guest.id for each in found for guest, _ in each.lacking_room},
        {guest.id for each in found for guest, _ in each.never_restarting},
    )


def test_guests_that_lack_room_are_told_from_those_that_could_never_restart():
    cloud = Cloud("A", "B").zone("east", "A").zone("west", "B")
    cloud.guest("one", "A").guest("two", "A").group("affinity", "one", "two")
    cloud.guest("left", "A").guest("right", "B").group("anti-affinity", "left", "right")
    cloud.guest("pinned", "A", pinned_availability_zone="east").host("tiny", gib=1, state="down")
    cloud.guest("big", "A", gib=40).guest("large", "B", gib=40).aggregate("w", "tiny")
    # The dead host would take either member of the anti-affinity group, if it were up and larger.
    assert kinds(cloud) == ({"big", "large", "left", "right"}, {"one", "two", "pinned"})
    cloud.data["hosts"].pop(), cloud.data["aggregates"].pop()
    assert kinds(cloud, "zone") == ({"big", "large"}, {"one", "two", "pinned", "left", "right"})


def test_a_disabled_host_of_the_same_zone_is_room_that_is_lacking():
    cloud = Cloud("A", "C").host("B", status="disabled").zone("east", "A", "B")
    cloud.guest("pinned", "A", pinned_availability_zone="east")
    assert kinds(cloud) == ({"pinned"}, set())
    assert kinds(cloud, "zone") == (set(), {"pinned"})


def run(*words):
    result = trimtab("check", *words)
    return result.status, result


def test_room_only_alarms_on_a_lack_of_room_alone(tmp_path):
    cloud = two_full_hosts_in_one_rack().guest("one", "a1").guest("two", "a1")
    path = cloud.group("affinity", "one", "two").write(tmp_path / "cloud.json")
    assert run(path, "--failover")[0] == 1
    status, printed = run(path, "--failover", "--room-only")
    assert (
        status == 0
        and "whose guests lack room" not in printed.out
        and "never restart" in printed.out
    )
    words = ("--failover", "--room-only", "--domain", "rack", "--format", "json")
    status, printed = run(path, *words)
    [exposure] = (result := printed.json())["exposures"]
    assert (status, result["lacking_room"], exposure["domain"]) == (1, 1, "rack=a")
    assert sorted(each["lacks_room"] for each in exposure["stranded"]) == [False, False, True]


def test_a_mistyped_key_is_an_error(tmp_path):
    cloud = two_full_hosts_in_one_rack()
    status, printed = run(cloud.write(tmp_path / "c.json"), "--failover", "--domain", "rak")
    assert status == 2 and "--domain" in printed.err and "Did you mean 'rack'" in printed.err
    with pytest.raises(InputError, match="failover_domain: no aggregate"):
        make_plan(cloud.snapshot(), "basic", {"failover_domain": "row"})


@pytest.mark.parametrize(
    ("strategy", "given"),
    [
        ("basic", {}),
        ("workload_balance", {"threshold": 40}),
        ("host_maintenance", {"maintenance_node": "a1"}),
    ],
)
def test_no_plan_leaves_a_rack_or_a_host_less_safe(strategy, given):
    harmed = moved = 0
    for seed in (*range(7), 37):  # Balancing seldom does harm, but it does with the last.
        snapshot = random_racks(Random(seed), 10, gib=(8, 16, 24)).snapshot()
        plan = first_plan(snapshot, strategy, **given, failover_domain="rack")
        for key in ("rack", None):
            assert not stranded(snapshot, plan, key) - stranded(snapshot, None, key), seed
        if not harmed:
            plain = first_plan(snapshot, strategy, **given, keep_failover=True)
            harmed = bool(stranded(snapshot, plain) - stranded(snapshot))
        moved += bool(plan.moves)
    assert harmed and moved


def test_saving_energy_keeps_the_hosts_that_the_loss_of_a_rack_needs():
    cloud = two_full_hosts_in_one_rack().host("b2", status="disabled", disabled_reason=FREED)
    cloud.aggregate("more", "b2", rack="b")
    for given, state in (({}, "off"), ({"failover_domain": "rack"}, "enabled")):
        plan = checked_plan(cloud, "saving_energy", **given)
        assert [each.input_parameters["state"] for each in plan.actions] == [state]


def test_maintain_leaves_out_a_host_that_the_loss_of_a_rack_needs():
    cloud = racks(a=2, b=2).guest("x", "a1", gib=40).guest("y", "a2", gib=40)
    assert Night(cloud).run(["b1"]).succeeded
    assert not Night(cloud).run(["b1"], parameters={"failover_domain": "rack"}).patched
