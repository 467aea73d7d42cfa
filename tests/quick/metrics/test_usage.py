import math
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.support.loads import cloud_of, means
from trimtab.errors import InputError, MetricsError
from trimtab.load.cloud_load import cloud_load
from trimtab.metrics.readings import Readings, Samples
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import Usage

CLOUD = cloud_of({"a": 2, "b": 2})


def usage(cpu=(), ram=(), lag=0, cloud=CLOUD, **options):
    """Samples are (guest, time, value), and the period ends at time 0."""
    samples = {"cpu": Samples.of(cpu), "ram": Samples.of(ram)}
    readings = Readings(samples, 0, lag, hints={"cpu": "Look at the collector."})
    return with_usage(cloud, SimpleNamespace(name="Store", read=lambda _: readings), **options)


def test_the_mean_is_of_the_period_and_the_peak_of_the_hour():
    cpu = [(0, -3600, 99), (0, 0, 10), (0, -600, 80), (0, -300, 21.111), (1, 0, 0)]
    first, second = usage(cpu, [(0, 0, 100.4), (0, -900, 300)], period=600).instances
    assert first.usage == Usage(15.56, 100, 80, 300, 37.62, 141)
    assert second.usage == Usage(cpu_percent=0)


def test_a_store_may_be_late_but_old_samples_are_unknown():
    cpu = [(0, -500, 10), (0, -800, 50), (1, -900, 30)]
    assert means(usage(cpu, lag=600)) == [(10, None), (None, None)]
    with pytest.raises(MetricsError, match="newest is 9 minutes older"):
        usage(cpu)


def test_a_guest_that_two_hosts_report_counts_once():
    assert means(usage([(0, 0, 40), (0, 0, 0), (0, -100, 20)]))[0] == (30, None)


@pytest.mark.parametrize("value", [-1, math.nan, math.inf, 7000])
def test_impossible_readings_are_flagged_and_unknown(value):
    rows = [(0, 0, value), (0, -300, 5), (1, 0, 50)]
    result = usage(rows, rows, lag=600)
    assert [guest.usage for guest in result.instances] == [Usage(), Usage(50, 50)]
    assert ["impossible" in note and "1 guest: a" in note for note in result.warnings] == [True] * 2


def test_qemus_overhead_is_not_impossible():
    result = usage([(0, 0, 108)], [(0, 0, 4400)])
    assert (means(result)[0], result.warnings) == ((108, 4400), [])


@pytest.mark.parametrize(("vcpus", "most"), [(1, 300), (2, 200), (4, 150), (64, 150)])
def test_qemus_threads_may_use_two_cores_beyond_the_vcpus(vcpus, most):
    cloud = cloud_of({"a": vcpus, "b": vcpus})
    result = usage([(0, 0, most), (1, 0, most + 1)], cloud=cloud)
    assert [cpu for cpu, _ in means(result)] == [most, None]
    assert cloud_load(result).hosts[0].before.percent == round(most * vcpus / 64, 4)


def test_fractions_and_gigabytes_are_doubted():
    cloud = cloud_of(dict.fromkeys("abcdefghij", 1))
    result = usage([(n, 0, 0.4) for n in range(10)], [(n, 0, 3) for n in range(10)], cloud=cloud)
    assert ["more than 1%" in note for note in result.warnings] == [True, True]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "Store has no CPU or RAM sample for any guest. Look at the collector.$"),
        ({"ram": [(0, 0, 1)], "needs": ("cpu",)}, "no CPU sample"),
        ({"ram": [(0, 0, 4e9)], "needs": ("ram",)}, r"impossible.*a \(4,000,000,000\).*in MB"),
    ],
)
def test_no_sample_is_an_error(given, message):
    with pytest.raises(MetricsError, match=message):
        usage(**given)


def test_a_second_read_replaces_the_first():
    first = usage(ram=[(0, 0, 5)], cloud=replace(CLOUD, warnings=["Other."]))
    assert "no CPU samples" in first.warnings[1]
    second = usage([(1, 0, 7)], [(1, 0, 900)], cloud=first)
    assert (means(second), second.warnings) == ([(None, None), (7, 900)], ["Other."])


def test_a_cloud_with_no_guests_needs_no_samples():
    assert usage(cloud=cloud_of({}), needs=("cpu",)) == cloud_of({})


@pytest.mark.parametrize("name", ["period", "granularity"])
@pytest.mark.parametrize("value", [0, math.nan, 1e30])
def test_spans_that_cannot_be_meant(name, value):
    with pytest.raises(InputError, match=name):
        usage(**{name: value})
