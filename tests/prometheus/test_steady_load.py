"""A steady guest reads steady, at any intervals of polling and scraping, and across a move."""

import random

import pytest

from tests.support.loads import cloud_of
from tests.support.prometheus import prometheus
from tests.support.scrapes import USUAL_POLLS, Site
from trimtab.metrics import promql

START = 1_700_000_000
MOVES_FROM, END = START + 5400, START + 8000
_draw = random.Random(0)
SITES = [Site(120, 30), Site(300, 60), Site(45, 60), Site(120, 300), Site(600, 120)]
SITES += [Site.drawn(_draw, any_poll=number % 2) for number in range(24)]
SITES += [Site(None, scrape) for scrape in (15, 45, 60, 200, 300)]
CLOUD = cloud_of({"steady": 2, "moved": 2})


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    series = []
    for number, site in enumerate(SITES):
        draw = random.Random(number)
        steady = site.counts(draw, 1.8, START, END)
        source, destination = site.moving(draw, 1.8, START, MOVES_FROM + draw.uniform(0, 600), END)
        stays = [("steady", "a", steady), ("moved", "a", source), ("moved", "b", destination)]
        for guest, host, points in stays:
            labels = {"site": number, "instance": host}
            if site.poll:
                nanoseconds = [(at, seconds * 1e9) for at, seconds in points]
                series.append(("ceilometer_cpu", labels | {"resource": guest}, nanoseconds))
            else:
                name = "libvirt_domain_info_cpu_time_seconds_total"
                series.append((name, labels | {"uuid": guest}, points))
    with prometheus(tmp_path_factory.mktemp("steady"), series) as url:
        yield url


def options(site):
    series = "ceilometer" if site.poll else "libvirt"
    return {"series": series, "selector": f'site="{SITES.index(site)}"', "node_exporter": False}


@pytest.mark.parametrize("site", SITES, ids=str)
def test_a_guest_at_90_percent_reads_within_two_points(read, site):
    """Or within 3.5 at an odd interval such as 555 s, which an hour of scrapes hardly shows."""
    expected = pytest.approx((90, 90), abs=2 if site.poll in (None, *USUAL_POLLS) else 3.5)
    for now in range(MOVES_FROM, END, 290):
        steady, moved = (guest.usage for guest in read(CLOUD, now, **options(site)).instances)
        assert (steady.cpu_percent, steady.cpu_percent_peak) == expected, now
        if site.poll and site.poll < site.scrape:
            continue  # A new counter is too short to show how many polls each scrape holds.
        if moved.cpu_percent is None and site.poll > 300:
            continue  # Polls are further apart than `granularity`, so it is unknown for a while.
        assert (moved.cpu_percent, moved.cpu_percent_peak) == expected, now


@pytest.mark.parametrize("site", [SITES[0], SITES[-1]], ids=str)
def test_reading_in_chunks_changes_nothing(read, monkeypatch, site):
    whole = read(CLOUD, END - 1000, **options(site))
    monkeypatch.setattr(promql, "POINTS_PER_REPLY", 1)
    assert read(CLOUD, END - 1000, **options(site)) == whole
