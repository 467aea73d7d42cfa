"""Loads read from a real Gnocchi and a real Prometheus."""

import time
import uuid

import pytest

from tests.support.gnocchi import load_gnocchi, post_measures
from tests.support.loads import Load, cloud_of, means, stamps, write_csv
from tests.support.prometheus import ceilometer_series, libvirt_series, prometheus
from trimtab.cloud.client.connection import connect
from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.errors import MetricsError
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import Usage


def guest(number):
    return str(uuid.UUID(int=0xABC << 100 | number))


LOADS = {
    guest(1): Load(1, 41.57, 3100),
    guest(2): Load(8, 99.99, 4200),
    guest(3): Load(2, 0, 512),
    guest(4): Load(4, 12.5, None),
    guest(5): Load(4, None, 777),
    guest(6): Load(2, None, None),
    guest(7): Load(1, 800, 4e9),
}
CLOUD = cloud_of({id: load.vcpus for id, load in LOADS.items()})


def steady(cpu, ram):
    return Usage(cpu, ram, cpu, ram, *(None if each is None else 0 for each in (cpu, ram)))


EXPECTED = [steady(cpu, ram) for _, cpu, ram in list(LOADS.values())[:-1]] + [Usage()]

MOVED, POLLED, STRANGER, FROZEN = map(guest, range(10, 14))


def from_prometheus(url, cloud=CLOUD, period=300, needs=(), **options):
    settings = Settings(prometheus=PrometheusOptions(url=url, **options))
    return with_usage(cloud, open_source(settings), period=period, needs=needs)


def from_gnocchi(cloud=CLOUD, **options):
    return with_usage(cloud, open_source(Settings(), connection=connect("lab")), **options)


def half_a_core(times):
    """Ceilometer's count, which it reads every 300 seconds however often it is scraped."""
    return [(at, (at // 300 - times[0] // 300) * 150e9) for at in times]


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    times, moved_at = stamps(step=30), int(time.time()) // 300 * 300 - 420
    on_source = half_a_core([at for at in times if at < moved_at])
    on_source += [(at, on_source[-1][1]) for at in times if at >= moved_at]  # It lingers.
    after = [at for at in times if at >= moved_at]
    source, destination = ({"resource": MOVED, "host": host} for host in "ab")
    series = [
        ("ceilometer_cpu", source, on_source),
        ("ceilometer_cpu", destination, half_a_core(after)),
        ("ceilometer_memory_resident", source, [(at, 2000) for at in times]),
        ("ceilometer_memory_resident", destination, [(at, 2000) for at in after]),
        ("ceilometer_memory_usage", source, [(at, 3000) for at in times]),
        ("ceilometer_cpu", {"resource": FROZEN}, [(at, 5e12) for at in times]),
        ("busy", {"vm": guest(1)}, [(at, 0.25) for at in times]),
    ]
    series += ceilometer_series(LOADS) + libvirt_series(LOADS)
    with prometheus(tmp_path_factory.mktemp("metrics"), series) as url:
        yield url


def test_every_source_gives_the_same_usage(lab, url, tmp_path):
    load_gnocchi(lab, LOADS)
    file = open_source(Settings(), csv=write_csv(tmp_path / "loads.csv", LOADS))
    results = {
        "csv": with_usage(CLOUD, file),
        "gnocchi": from_gnocchi(),
        "ceilometer": from_prometheus(url),
        "libvirt": from_prometheus(url, series="libvirt"),
    }
    for name, result in results.items():
        assert [each.usage for each in result.instances] == EXPECTED, name
        assert result.warnings == results["csv"].warnings, name
    assert [guest(7) in warning for warning in results["csv"].warnings] == [True, True]


@pytest.mark.parametrize("period", [300, 1500])
def test_prometheus_counts_a_moved_guest_once(url, period):
    (moved,) = from_prometheus(url, cloud_of({MOVED: 2}), period).instances
    assert moved.usage == steady(25, 2000)


def test_the_operators_own_query(url):
    result = from_prometheus(url, cpu_query="100 * busy # A share.", instance_label="vm")
    assert means(result)[:2] == [(25, None), (None, None)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"cpu_query": "busy{"}, r"HTTP 400: .*parse error.*Check \[prometheus\] cpu_query"),
        ({"cpu_query": "busy"}, "no label 'resource'.*instance_label.*It has: vm"),
        ({"cloud": cloud_of({FROZEN: 1})}, "no CPU sample.*too few readings"),
        ({"cpu_query": "idle"}, "no CPU sample.*nothing recent"),
        ({"cloud": cloud_of({STRANGER: 1})}, "names no guest of this cloud"),
    ],
)
def test_prometheus_failures_name_the_cause(url, options, message):
    with pytest.raises(MetricsError, match=message):
        from_prometheus(url, needs=("cpu",), **options)


def test_gnocchi_across_a_restarted_count_and_frequent_polls(lab):
    times, polls = stamps(), stamps(step=60)
    moved_at = int(time.time()) // 300 * 300 - 300
    counts = half_a_core([at for at in times if at < moved_at])
    counts += half_a_core([at for at in times if at >= moved_at])
    rams = {
        "memory.resident": [(at, 2000) for at in times],
        "memory.usage": [(at, 3000) for at in times],
    }
    polled = {
        "cpu": [(at, (at - polls[0]) * 0.5e9) for at in polls if at >= times[1]],
        "memory.usage": [(at, 900) for at in polls],
    }
    post_measures(lab, {MOVED: {"cpu": counts, **rams}, POLLED: polled})
    for period in (300, 1500):
        result = from_gnocchi(cloud_of({MOVED: 2, POLLED: 1}), period=period)
        assert means(result) == [(25, 2000), (50, 900)]


@pytest.mark.parametrize("granularities", [(300,), (300, 3600)])
def test_profiles_from_gnocchi_with_or_without_hourly_means(lab, granularities):
    counts = half_a_core(stamps(back=30 * 3600))
    post_measures(lab, {guest(40): {"cpu": counts}}, granularities)
    result = from_gnocchi(cloud_of({guest(40): 2}), profiles=True, needs=("cpu",))
    (profile,) = result.instances[0].profiles
    # The first hour of a count is only partly there.
    assert len(profile.hours) >= 28
    assert set(profile.hours[2:]) == {50}


def test_gnocchi_is_read_in_batches(lab):
    load_gnocchi(lab, {guest(20): Load(1, 10, 100), guest(21): Load(1, 20, 200)})
    unmeasured = {"id": guest(1000), "metrics": {"cpu": {"archive_policy_name": "every-300"}}}
    lab.gnocchi.delete(f"/v1/resource/generic/{guest(1000)}", raise_exc=False)
    lab.gnocchi.post("/v1/resource/instance", json=unmeasured)
    ids = [guest(20), *map(guest, range(1000, 2100)), guest(21)]
    connection, calls = connect("lab"), []
    connection.session.session.hooks["response"].append(lambda reply, **_: calls.append(reply.url))
    source = open_source(Settings(), connection=connection)
    result = with_usage(cloud_of(dict.fromkeys(ids, 1)), source)
    assert means(result) == [(10, 100), *[(None, None)] * 1100, (20, 200)]
    assert len(calls) == 2 * 3


def test_gnocchi_with_no_sample_is_an_error():
    with pytest.raises(MetricsError, match=r"Gnocchi has no CPU sample.*Ceilometer polls cpu"):
        from_gnocchi(cloud_of({STRANGER: 1}), needs=("cpu",))


def test_a_granularity_that_the_policy_lacks(lab):
    post_measures(lab, {guest(30): {"cpu": half_a_core(stamps())}}, granularities=(60, 86400))
    try:
        with pytest.raises(
            MetricsError, match=r"no granularity of 300 seconds\. It has 60, 86400;"
        ):
            from_gnocchi(cloud_of({guest(30): 1}))
    finally:
        lab.gnocchi.delete(f"/v1/resource/generic/{guest(30)}")
