from collections import Counter
from random import Random

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Migration


def grouped():
    cloud = Cloud(*"ABC").guest("a", "A").guest("b", "A").guest("c", "B").guest("loner", "C")
    return Cluster(cloud.group("affinity", "gone", *"abca").snapshot())


@pytest.mark.parametrize("seed", range(5))
def test_a_headcount_follows_every_kind_of_move(seed):
    cluster, rng = grouped(), Random(seed)
    (group,) = cluster.snapshot.server_groups
    for _ in range(100):
        assert dict(cluster.headcount(group)) == Counter(cluster.hosts_of("abc"))
        guest, host = rng.choice(list(cluster.instances.values())), rng.choice(cluster.hosts)
        match rng.choice(["move", "move", "migrate", "settle", "reset"]):
            case "move":
                cluster.move(guest, host)
            case "migrate":
                cluster.start(Migration(guest.id, cluster.host_of(guest).name, host.name))
                cluster.finish(guest, arrived=rng.random() < 0.7)
            case "settle":
                cluster.settle(replace(guest, host=host.name))
            case "reset":
                cluster.reset()


def test_a_copy_of_a_group_is_counted_by_its_own_members():
    cluster = grouped()
    (group,) = cluster.snapshot.server_groups
    assert sum(cluster.headcount(group).values()) == 3
    assert sum(cluster.headcount(replace(group, members=("a", "loner"))).values()) == 2
    assert sum(cluster.headcount(group).values()) == 3


def test_a_state_that_was_taken_back_does_not_undo_a_later_settled_move():
    cluster = grouped()
    guest = cluster.instances["a"]
    cluster.restate(replace(guest, state="stopped"))
    cluster.reset()
    cluster.settle(replace(guest, host="C"))
    cluster.reset()
    assert cluster.host_of(cluster.instances["a"]).name == "C"


def test_a_hosts_guest_count_follows_its_guests():
    cluster = Cluster(Cloud("a", "b").guest("x", "a").guest("y", "a").snapshot())
    assert [host.guest_count for host in cluster.hosts] == [2, 0]
    cluster.move(cluster.instances["x"], cluster.host_named["b"])
    assert [host.guest_count for host in cluster.hosts] == [1, 1]
    assert cluster.hosts[0].without(["y"]).guest_count == 0
