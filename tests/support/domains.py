"""Seeded clouds with racks, and a count of shared racks that uses none of trimtab's code."""

from collections import Counter
from math import comb

from tests.support.clouds import Cloud


def racks(**sizes):
    """`racks(a=2)` has the hosts a1 and a2, with `rack=a`."""
    cloud = Cloud()
    for rack, size in sizes.items():
        hosts = [f"{rack}{number + 1}" for number in range(size)]
        for host in hosts:
            cloud.host(host)
        cloud.aggregate(f"rack-{rack}", *hosts, rack=rack)
    return cloud


def random_racks(rng, guests, gib=(2, 4, 8), most_hosts=3):
    """Guests of the projects p and q, with a few anti-affinity groups that keep their rule."""
    cloud = racks(**{rack: rng.randint(1, most_hosts) for rack in "abc"})
    free, on = {host["name"]: 64 for host in cloud.data["hosts"]}, {}
    for number in range(guests):
        size = rng.choice(gib)
        if hosts := [host for host in free if free[host] >= size]:
            host = on[f"g{number}"] = rng.choice(hosts[: rng.randint(1, len(hosts))])
            free[host] -= size
            cores = rng.choice([0.5, 2, 3])
            cloud.guest(f"g{number}", host, cores, gib=size, project_id=rng.choice("pq"))
    left = list(on)
    for _ in range(rng.randint(1, 3)):
        members = list({on[guest]: guest for guest in rng.sample(left, min(3, len(left)))}.values())
        if len(members) > 1:
            cloud.group("anti-affinity", *members)
            left = [guest for guest in left if guest not in members]
    return cloud


def pairs_in_a_rack(where, members):
    """`where` has each guest's host, whose name starts with its rack."""
    return sum(comb(count, 2) for count in Counter(where[each][0] for each in members).values())


def hosts_by_move(snapshot, plan):
    """Each guest's host at first, and after each move."""
    where = {guest.id: guest.host for guest in snapshot.instances}
    yield where
    for move in plan.moves:
        yield (where := where | {move.instance: move.destination})
