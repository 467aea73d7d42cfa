"""A store that hosts share is counted once."""

from tests.support.clouds import Cloud
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.queries.topology import topology

CEPH = 300_000


def test_hosts_share_a_store_by_their_domain_or_by_one_very_large_total():
    cloud = Cloud("local-1", "local-2").host("large", disk_gb=CEPH + 1)
    for number in (1, 2):
        cloud.host(f"ceph-{number}", disk_gb=CEPH).host(f"nfs-{number}", storage_domain="nfs")
    stores = set(disk_stores(Cluster(cloud.snapshot()).hosts).values())
    assert sorted(([host.name for host in each.hosts], each.is_shared) for each in stores) == [
        (["ceph-1", "ceph-2"], True),
        (["large"], False),
        (["local-1"], False),
        (["local-2"], False),
        (["nfs-1", "nfs-2"], True),
    ]


def test_topology_counts_a_shared_store_once_with_the_guests_of_all_its_hosts():
    cloud = Cloud("local").guest("own", "local").aggregate("two", "ceph-1", "ceph-2")
    for number in range(20):
        cloud.host(f"ceph-{number}", disk_gb=CEPH, state="up" if number else "down")
        cloud.guest(f"vm-{number}", f"ceph-{number}")
    found = topology(cloud.snapshot())
    assert found.cells[0].free["DISK_GB"] == (CEPH - 200) + (2000 - 10)
    assert found.aggregates[0].free["DISK_GB"] == CEPH - 200
    assert [host.free["DISK_GB"] for host in found.hosts[:3]] == [1990, 0, CEPH - 200]
