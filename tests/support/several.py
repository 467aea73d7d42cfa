"""Clouds whose plans need several thresholds, or a parked guest."""

from tests.support.clouds import Cloud

BOTH = {"instance_cpu_usage": 60, "instance_ram_usage": 85}
SWAP = {"threshold": 60, "parking": True, "other_threshold": None}


def hot_in_each(locked=False):
    """Host a is at 75% CPU, b is at 87.5% RAM, and c is empty. `locked` keeps b hot."""
    cloud = Cloud("a", "b", "c").guest("a1", "a", cores=6).guest("a2", "a", cores=6)
    for name in ("b1", "b2"):
        cloud.guest(name, "b", cores=1, gib=30, used_gib=28, locked=locked)
    return cloud


def must_swap():
    """Hosts a and b are full and must swap two guests. Host c is too slow to keep either."""
    cloud = Cloud("a", "b").host("c", vcpus=4)
    cloud.guest("busy", "a", cores=6, gib=32).guest("a2", "a", cores=6, gib=32, locked=True)
    return cloud.guest("idle", "b", cores=3, gib=32).guest("b2", "b", cores=1, gib=32, locked=True)
