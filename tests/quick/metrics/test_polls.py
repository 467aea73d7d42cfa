"""Dating Ceilometer's readings. tests/prometheus has the same on a real server."""

import random

import numpy as np
import pytest

from tests.support.scrapes import Site
from trimtab.metrics.counters import Counts
from trimtab.metrics.handover import guest_loads, split_at_restarts
from trimtab.metrics.polls import dated

STEP, END = 300, 4500


def percents(*series):
    """By stamp, the highest sample of one guest with these series of scrapes."""
    rows = [(number, *point) for number, points in enumerate(series) for point in points]
    numbers, times, values = map(np.array, zip(*rows, strict=True))
    counts = Counts(numbers, np.ceil(times / STEP) * STEP, times, values).where(times > 0)
    counts, owners = split_at_restarts(counts, np.zeros(len(series), np.intp), STEP)
    counts, doubt = dated(counts, STEP)
    _, stamps, found = guest_loads(counts, owners, doubt, STEP)
    return dict(sorted(zip(stamps.tolist(), found.tolist(), strict=True)))


@pytest.mark.parametrize(("any_poll", "points"), [(False, 2), (True, 3.5)])
def test_a_steady_guest_reads_steady_at_any_intervals(any_poll, points):
    """An hour of scrapes a minute apart cannot always tell polls of 247 s from those of 240 s."""
    for seed in range(300):
        site = Site.drawn(draw := random.Random(seed), any_poll)
        found = percents(site.counts(draw, 1, -1000, END))
        assert len(found) >= 5, (seed, site)
        assert list(found.values()) == pytest.approx([100] * len(found), abs=points), (seed, site)


def test_a_steady_guest_reads_steady_across_a_move():
    for seed in range(300):
        site = Site.drawn(draw := random.Random(seed))
        if site.poll >= site.scrape:
            found = percents(*site.moving(draw, 0.9, -1000, draw.uniform(2400, END), END))
            assert list(found.values()) == pytest.approx([90] * len(found), abs=2), (seed, site)


@pytest.mark.parametrize("site", [Site(120, 30), Site(100, 60), Site(60, 60), Site(30, 60)])
@pytest.mark.parametrize("after", [10, 60, 100])
def test_a_true_change_of_load_shows(site, after):
    steady = site.counts(random.Random(1), 1, -1000, END)
    changed = [(at, 0.5 * min(n, 4000) + after / 100 * max(n - 4000, 0)) for at, n in steady]
    found = percents(changed)
    assert (found[3000], found[3600]) == pytest.approx((50, after), abs=1)


@pytest.mark.parametrize("site", [Site(120, 30), Site(100, 30), Site(60, 60)])
def test_lost_scrapes_and_polls_change_nothing(site):
    points = site.counts(random.Random(2), 1, -1000, END)
    points = [point for point in points if not 1000 < point[0] < 1200]
    values = sorted({value for _, value in points})
    points = [(at, values[-9] if value == values[-8] else value) for at, value in points]
    found = percents(points)
    assert list(found.values()) == pytest.approx([100] * len(found), abs=2)


def test_a_collector_that_had_stalled_gives_no_spike():
    points = Site(120, 30).counts(random.Random(3), 0.1, -9000, END)
    found = percents([(at, points[0][1] if at < 700 else value) for at, value in points])
    assert list(found.values()) == pytest.approx([10] * len(found))


def test_a_paused_domain_that_was_left_behind_does_not_hide_the_guest():
    draw, site = random.Random(4), Site(120, 30)
    left_behind = site.counts(draw, 1, -1000, END, paused_until=END)
    assert percents(left_behind, site.counts(draw, 0.9, 1000, END))[END] == pytest.approx(90)
