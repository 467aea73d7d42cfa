"""Profiles from days of series in a real Prometheus."""

from itertools import accumulate

import pytest

from tests.support.loads import cloud_of
from tests.support.prometheus import prometheus

MIDNIGHT = 1_700_006_400
TIMES = range(MIDNIGHT, MIDNIGHT + 73 * 3600, 120)
CLOUD = cloud_of({"x": 2})


def percent(time):
    return 80 if 9 <= time // 3600 % 24 < 12 else 10


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    counts = list(
        zip(TIMES, accumulate((2.4 * percent(at) for at in TIMES), initial=0), strict=False)
    )
    series = [
        ("libvirt_domain_info_cpu_time_seconds_total", {"uuid": "x"}, counts),
        ("ceilometer_cpu", {"resource": "x"}, [(at, 1e9 * count) for at, count in counts]),
    ]
    with prometheus(tmp_path_factory.mktemp("profiles"), series) as url:
        yield url


@pytest.mark.parametrize("series", ["libvirt", "ceilometer"])
def test_a_profile_has_all_the_days_and_grows_by_the_new_hours(read, series):
    options = {"profiles": True, "series": series, "node_exporter": False}
    snapshot = CLOUD
    for hour in (56, 57, 61, 72):
        snapshot = read(snapshot, MIDNIGHT + 3600 * hour + 700, **options)
    (profile,) = snapshot.instances[0].profiles
    assert profile.until.timestamp() == MIDNIGHT + 72 * 3600
    expected = [2 * percent(3600 * hour) for hour in range(72)]
    assert len(profile.hours) >= 71
    assert list(profile.hours) == pytest.approx(expected[-len(profile.hours) :], abs=6)
