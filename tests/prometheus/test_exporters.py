"""The series of each exporter, the guests' steal, and several sites in one store."""

import uuid

import pytest

from tests.support.loads import cloud_of, means
from tests.support.prometheus import prometheus
from trimtab.metrics.promql import Evaluator

NOW = 1_700_003_000
TIMES = range(NOW - 1800, NOW, 60)
UUIDS = [str(uuid.UUID(int=0xABC << 100 | number)) for number in range(200)]
CPU_SECONDS = "libvirt_domain_info_cpu_time_seconds_total"


def counter(per_second):
    return [(at, per_second * (at - TIMES[0])) for at in TIMES]


def gauge(value):
    return [(at, value) for at in TIMES]


def domain(guest, cores, delays=(), **labels):
    """As inovex's exporter shows it."""
    labels = {"domain": f"instance-{guest}", "instance": "192.0.2.1:9177"} | labels
    yield "libvirt_domain_openstack_info", labels | {"instance_id": guest}, gauge(1)
    yield CPU_SECONDS, labels, counter(cores)
    yield "libvirt_domain_memory_stats_rss_bytes", labels, gauge(1000 * 2**20)
    for vcpu, delay in enumerate(delays):
        yield "libvirt_domain_vcpu_delay_seconds_total", labels | {"vcpu": vcpu}, counter(delay)


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    tinkoff, zhang = ({"domain": "d", "instance": host} for host in "tz")
    series = [
        *domain("inovex", 1),
        ("libvirt_domain_info_meta", tinkoff | {"uuid": "tinkoff"}, gauge(1)),
        (CPU_SECONDS, tinkoff, counter(1)),
        ("libvirt_domain_memory_stats_rss_bytes", tinkoff, gauge(1000 * 2**20)),
        (CPU_SECONDS, zhang | {"instanceId": "zhang"}, counter(1)),
        (
            "libvirt_domain_stat_memory_rss_bytes",
            zhang | {"instanceId": "zhang"},
            gauge(1000 << 20),
        ),
        ("libvirtd_domain_cpu_time", {"uuid": "vexxhost"}, counter(1e9)),
        ("libvirtd_domain_balloon_rss", {"uuid": "vexxhost"}, gauge(1000 * 1024)),
        ("cpu", {"resource_id": "pushed"}, counter(1e9)),
        ("memory_resident", {"resource_id": "pushed"}, gauge(1000)),
        ("memory_usage", {"resource_id": "pushed"}, gauge(300)),
        ("cpu", {"resource_id": "ballooned"}, counter(1e9)),
        ("memory_usage", {"resource_id": "ballooned"}, gauge(300)),
        *(("ceilometer_cpu", {"resource": each.upper()}, counter(1e9)) for each in UUIDS),
        *domain("starved", 1.2, delays=(0.3, 0.2)),
        *domain("served", 1.2, delays=(0, 0)),
        *domain("on-ceph", 1.6),
        *domain("north", 0.2, domain="instance-1", site="north"),
        *domain("south", 1.8, domain="instance-1", site="south"),
    ]
    with prometheus(tmp_path_factory.mktemp("exporters"), series) as url:
        yield url


@pytest.mark.parametrize(
    ("series", "guest"),
    [
        ("libvirt", "inovex"),
        ("libvirt", "tinkoff"),
        ("libvirt", "zhang"),
        ("libvirtd", "vexxhost"),
        ("pushgateway", "pushed"),
    ],
)
def test_each_exporter_gives_the_same_usage(read, series, guest):
    result = read(cloud_of({guest: 2}), NOW, series=series)
    assert (means(result), result.warnings) == ([(50, 1000)], [])


def test_a_guests_own_view_of_its_ram_is_warned_of(read):
    result = read(cloud_of({"pushed": 2, "ballooned": 2}), NOW, series="pushgateway")
    assert means(result) == [(50, 1000), (50, 300)]
    (warning,) = result.warnings
    assert "memory_resident is missing for 1 guest, so memory_usage was read" in warning


def test_steal_is_part_of_a_guests_load_and_is_kept_apart(read):
    cloud = cloud_of({"starved": 2, "served": 2, "inovex": 2})
    usages = [guest.usage for guest in read(cloud, NOW, series="libvirt").instances]
    found = [(e.cpu_percent, e.cpu_percent_peak, e.cpu_steal_percent) for e in usages]
    assert found == [(85, 85, 25), (60, 60, 0), (50, 50, None)]


def test_qemus_own_threads_count(read):
    assert means(read(cloud_of({"on-ceph": 1}), NOW, series="libvirt")) == [(160, 1000)]


def test_sites_with_the_same_addresses_stay_apart(read):
    cloud = cloud_of({"north": 2, "south": 2})
    assert means(read(cloud, NOW, series="libvirt")) == [(10, 1000), (90, 1000)]
    one_site = read(cloud, NOW, series="libvirt", selector='{site=~"^s.*$"}')
    assert means(one_site) == [(None, None), (90, 1000)]


@pytest.mark.parametrize(("asked", "sent"), [(1, 1), (150, 150), (151, 200)])
def test_only_the_scrapes_of_a_few_guests_are_fetched(read, monkeypatch, asked, sent):
    lengths, send = [], Evaluator._send

    def counting(*args):
        lengths.append(len(found := send(*args)))
        return found

    monkeypatch.setattr(Evaluator, "_send", counting)
    result = read(cloud_of(dict.fromkeys(UUIDS[:asked], 2)), NOW, selector='site=""')
    assert (means(result), max(lengths)) == ([(50, None)] * asked, sent)
