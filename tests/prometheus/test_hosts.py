"""The hosts' own readings, from node_exporter's series."""

import pytest
from msgspec.structs import replace

from tests.support.clouds import GIB, Cloud
from tests.support.prometheus import prometheus
from trimtab.audit.pipeline import make_plan
from trimtab.load.cloud_load import cloud_load
from trimtab.load.measures import CPU, RAM
from trimtab.model.snapshot import HostNode, HostUsage, HugePages

NOW = 1_700_003_000
TIMES = range(NOW - 1800, NOW, 60)


def counter(per_second, times=TIMES):
    return [(at, per_second * (at - times[0])) for at in times]


def gauge(value, times=TIMES):
    return [(at, value) for at in times]


def node(name, address, busy, in_guests, used_gib, times=TIMES, **labels):
    """A host of 8 CPUs and 64 GiB. `busy` and `in_guests` are cores."""
    labels = {"instance": address, "job": "node", **labels}
    yield "node_uname_info", labels | {"nodename": name, "release": "6.8"}, gauge(1, times)
    modes = {"user": busy / 8, "idle": 0.9 * (1 - busy / 8), "iowait": 0.1 * (1 - busy / 8)}
    for cpu in range(8):
        for mode, share in modes.items():
            own = labels | {"cpu": cpu, "mode": mode}
            yield "node_cpu_seconds_total", own, counter(share, times)
        own = labels | {"cpu": cpu, "mode": "user"}
        yield "node_cpu_guest_seconds_total", own, counter(in_guests / 8, times)
    yield "node_memory_MemTotal_bytes", labels, gauge(64 << 30, times)
    yield "node_memory_MemAvailable_bytes", labels, gauge(64 - used_gib << 30, times)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    paged = {"instance": "paged:9100", "job": "node"}
    series = [
        # Each of its two guests uses 2 cores, of which QEMU's threads take 0.25, and 4 GiB.
        *node("ceph.north.example", "192.0.2.1:9100", 7, 3.5, 40),
        *node("f3a91c", "[2001:db8::2]:9100", 0.4, 0, 2),
        *node("rebooted", "192.0.2.3:9100", 2, 0, 2, times=TIMES[-6:]),
        *node("twin", "192.0.2.4:9100", 1, 0, 2, site="north"),
        *node("twin", "192.0.2.4:9100", 6, 0, 2, site="south"),
        *node("paged", "paged:9100", 0, 0, 21),
        ("node_memory_Hugepagesize_bytes", paged, gauge(2**30)),
        ("node_memory_Hugetlb_bytes", paged, gauge(18 << 30)),
        *(("node_memory_numa_MemTotal", paged | {"node": n}, gauge(32 << 30)) for n in (0, 1)),
        ("node_memory_HugePages_Total", paged, gauge(16)),
        ("node_memory_HugePages_Free", paged, gauge(10)),
        *(("node_memory_numa_HugePages_Total", paged | {"node": n}, gauge(8)) for n in (0, 1)),
        *(
            ("node_memory_numa_HugePages_Free", paged | {"node": n}, gauge(2 + 6 * n))
            for n in (0, 1)
        ),
        ("node_pressure_cpu_waiting_seconds_total", paged, counter(0.25)),
        ("node_pressure_memory_stalled_seconds_total", paged, counter(0.01)),
        ("node_pressure_io_stalled_seconds_total", paged, counter(0)),
    ]
    for guest in "xy":
        series.append(("ceilometer_cpu", {"resource": guest}, counter(2e9)))
        series.append(("ceilometer_memory_resident", {"resource": guest}, gauge(4 * GIB)))
    with prometheus(tmp_path_factory.mktemp("hosts"), series) as url:
        yield url


def cloud(y_on="ceph", **fields):
    found = Cloud().host("ceph", 8, reserved={"vcpus": 1, "memory_mb": 512})
    found.host("plain", 8, capabilities={"host_ip": "2001:db8::2"})
    found.guest("x", "ceph", None, vcpus=4, gib=8)
    return found.guest("y", y_on, None, vcpus=4, gib=8, **fields)


def usage_of(snapshot, name):
    return next(host.usage for host in snapshot.hosts if host.name == name)


def test_a_host_reads_as_node_exporter_shows_it_and_keeps_its_daemons(read):
    snapshot = read(cloud().snapshot(), NOW)
    assert snapshot.warnings == []
    assert usage_of(snapshot, "ceph") == HostUsage(87.5, 40 * GIB, 3, 32 * GIB)
    plan = make_plan(snapshot, "workload_balance", {"threshold": 80})
    assert [(e.host, e.before, e.after) for e in plan.loads] == [
        ("ceph", 87.5, 62.5),
        ("plain", 5, 30),
    ]
    assert cloud_load(snapshot, plan, {RAM: None}).hosts[0].after.percent == 56.25


def test_a_guest_that_has_just_left_is_not_taken_for_overhead(read):
    snapshot = read(cloud("plain", last_moved_at="2023-11-14T23:03:00Z").snapshot(), NOW)
    assert [host.usage.overhead_cpus for host in snapshot.hosts] == [3.5, 0.4]


def test_cpus_that_nova_does_not_offer_take_the_overhead_first(read):
    snapshot = cloud().snapshot()
    snapshot = replace(snapshot, hosts=[replace(snapshot.hosts[0], vcpus=6), snapshot.hosts[1]])
    assert usage_of(read(snapshot, NOW), "ceph").overhead_cpus == 1


def test_without_node_exporter_the_reserve_counts(read):
    snapshot = read(cloud().snapshot(), NOW, node_exporter=False)
    assert [host.usage for host in snapshot.hosts] == [HostUsage(None, None, 1, 512), None]
    assert cloud_load(snapshot, thresholds={CPU: None}).hosts[0].before.percent == 62.5


def test_a_host_that_was_scraped_for_part_of_the_period(read):
    snapshot = read(cloud().host("rebooted", 8).snapshot(), NOW + 100)
    assert usage_of(snapshot, "rebooted").cpu_percent == 25


def test_huge_pages_and_pressure(read):
    pools = [HugePages(2**20, *each) for each in ((16, 10, None), (8, 2, 0), (8, 8, 1))]
    nodes = HostNode(0, 32 * GIB), HostNode(1, 32 * GIB)
    expected = HostUsage(0, 21 * GIB, 0, 3 * GIB, 25, 1, 0, tuple(pools), 2 * GIB, nodes)
    assert usage_of(read(cloud().host("paged", 8).snapshot(), NOW), "paged") == expected


def test_another_hosts_readings_are_never_taken(read):
    snapshot = cloud().host("twin", 8).host("ceph.south.example", 8).snapshot()
    result = read(snapshot, NOW)
    assert [host.usage for host in result.hosts[2:]] == [None, None]
    unclear, lacking = result.warnings
    assert "that of twin" in unclear and "selector" in unclear
    assert "no node_exporter was found for 1 host (ceph.south.example)" in lacking
    assert usage_of(read(snapshot, NOW, selector='site!="north"'), "twin").cpu_percent == 75
