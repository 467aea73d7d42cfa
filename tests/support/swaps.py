"""Clouds in which two full hosts, X and Y, must swap guests, and the host `stop` can hold one."""

from tests.support.clouds import Cloud
from tests.support.planning import HAS_TRAIT, NEEDS_TRAIT


def to_balance(**stop):
    """X is hot. `stop` is too busy to keep either guest."""
    cloud = Cloud().host("X", 8, 8).host("Y", 16, 8).host("stop", 16, 16, **stop)
    cloud.guest("x", "X", 7, gib=8, used_gib=2).guest("y", "Y", 2, gib=6, used_gib=2)
    return cloud.guest("fixed", "stop", 4, locked=True).guest("busy", "stop", 5, locked=True)


def to_make_room(**stop):
    """g fits on X once x and y have swapped. `stop` uses too much RAM to keep either."""
    cloud = (
        Cloud()
        .host("A", 16, 3)
        .host("X", 16, 7, **HAS_TRAIT)
        .host("Y", 16, 6)
        .host("stop", 16, 16, **stop)
    )
    cloud.guest("g", "A", 1, gib=3, **NEEDS_TRAIT)
    cloud.guest("x", "X", 1, gib=6, used_gib=2).guest("y", "Y", 1, gib=4, used_gib=2)
    return cloud.guest("fixed", "stop", 1, gib=10, used_gib=9, locked=True)


_ROUTES = [{"src_node": "X", "dst_node": "Y"}, {"src_node": "Y", "dst_node": "X"}]

# For each strategy: what makes the cloud, the parameters, and the moves of a plan that parks.
SWAPS = {
    "workload_balance": (to_balance, {"threshold": 60}, 3),
    "zone_migration": (to_balance, {"compute_nodes": _ROUTES}, 3),
    "host_maintenance": (to_make_room, {"maintenance_node": "A", "ram_ceiling": 60}, 4),
    "policy_repair": (to_make_room, {"ram_ceiling": 60}, 4),
}
