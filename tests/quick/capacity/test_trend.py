"""When a pool runs out, and how often the range holds the true day."""

from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest

from trimtab.capacity.history import Allocation, Day
from trimtab.capacity.trend import Trends

START = datetime(2026, 1, 1, 12, tzinfo=UTC)


def trend(used, total=1000, days=None, kind="pool", resource="VCPU"):
    history = [
        Day(START + timedelta(day), [Allocation(kind, "p", {resource: n}, {resource: total - n})])
        for day, n in zip(days or range(len(used)), used, strict=True)
    ]
    return Trends(reversed(history)).of(history[-1].groups[0], history[-1].taken_at)


def test_steady_growth_gives_the_exact_day():
    found = trend([100, 170, 300], days=[0, 7, 20])
    assert (found.resource, found.growth_per_day) == ("VCPU", 10)
    assert found.earliest == found.runs_out == found.latest == date(2026, 1, 21) + timedelta(70)


@pytest.mark.parametrize("days", [[0], [0, 30], [0, 1, 2, 6], [0, 0.1, 0.2, 30]])
def test_a_short_history_gives_no_date(days):
    found = trend([100 + 10 * n for n in range(len(days))], days=days)
    assert (found.is_too_short, found.runs_out) == (True, None)


def test_shrinking_use_never_runs_out():
    found = trend([500, 400, 300], days=[0, 7, 14])
    assert (found.is_too_short, found.resource, found.earliest) == (False, None, None)


def test_old_days_do_not_count_in_the_present_trend():
    assert trend([0] * 200 + list(range(100)), total=400).growth_per_day == 1


def test_full_gpus_end_a_pool_but_not_a_zone():
    full = {"used": [8, 8, 8], "total": 8, "days": [0, 7, 14], "resource": "VGPU"}
    assert trend(**full).runs_out == date(2026, 1, 15)
    assert trend(**full, kind="zone").runs_out is None


@pytest.mark.parametrize(("samples", "step"), [(4, 7), (30, 1)])
def test_the_range_holds_the_true_day_about_nine_times_in_ten(samples, step):
    rng, held, last = np.random.default_rng(samples), 0, (samples - 1) * step
    for _ in range(200):
        walk = (10_000 + rng.normal(20, 30, 2000).cumsum()).astype(int)
        total = int(walk[last]) + 1500
        true_day = (START + timedelta(int((walk >= total).argmax()))).date()
        days = list(range(0, last + 1, step))
        found = trend(walk[days].tolist(), total, days)
        held += (found.earliest or date.max) <= true_day <= (found.latest or date.max)
    assert 0.83 <= held / 200 <= 0.96
