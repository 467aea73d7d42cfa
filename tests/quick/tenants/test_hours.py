"""When a move may start: windows, time zones and changes of the clocks."""

import math
from datetime import datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import pytest

from tests.support.terms import bank
from trimtab.tenants.hours import first_opening, local_time

DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")


def opening(window, start, seconds=60, margin=0, timezone="Europe/Oslo"):
    terms = bank(no_moves=tuple(window.split(", ")), timezone=timezone, margin=margin)
    at = first_opening([terms], datetime.fromisoformat(start).timestamp(), seconds)
    return None if at == math.inf else local_time(terms, at)


@pytest.mark.parametrize(
    ("window", "start", "expected"),
    [
        ("Mon-Fri 08:00-18:00", "2026-01-05T10:00Z", "Mon 2026-01-05 18:00 CET"),
        ("Mon-Fri 08:00-18:00", "2026-07-06T06:30Z", "Mon 2026-07-06 18:00 CEST"),
        ("Fri 22:00-06:00", "2026-01-10T03:00Z", "Sat 2026-01-10 06:00 CET"),
        ("Sun 22:00-06:00, Mon 06:00-09:07", "2026-01-04T22:00Z", "Mon 2026-01-05 09:07 CET"),
        # 02:30 does not exist that night, and in the autumn it comes twice.
        ("01:00-02:30", "2026-03-29T00:10Z", "Sun 2026-03-29 03:00 CEST"),
        ("02:00-02:30", "2026-10-25T00:10Z", "Sun 2026-10-25 02:30 CEST"),
        ("02:00-02:30", "2026-10-25T01:10Z", "Sun 2026-10-25 02:30 CET"),
        ("00:00-24:00", "2026-01-05T10:00Z", None),
    ],
)
def test_the_wait_ends_by_the_tenants_clock(window, start, expected):
    assert opening(window, start) == expected


def test_no_move_starts_that_could_last_into_closed_hours():
    start, window = "2026-01-05T06:45Z", "08:00-18:00"
    assert opening(window, start, 60, margin=600) == "Mon 2026-01-05 07:45 CET"
    assert opening(window, start, 400, margin=600) == "Mon 2026-01-05 18:00 CET"
    assert opening("00:10-24:00", start, 400, margin=600) is None


def is_closed(windows, local):
    def began_on(day, opens, closes):
        minute = (local.date() - day).days * 1440 + local.hour * 60 + local.minute
        return opens <= minute < (closes if closes > opens else closes + 1440)

    days = (local.date(), local.date() - timedelta(days=1))
    return any(d.weekday() in own and began_on(d, *ends) for own, *ends in windows for d in days)


def test_it_agrees_with_a_look_at_every_five_minutes():
    nights = {
        "Europe/Oslo": ("2026-03-28T12:00Z", "2026-10-24T12:00Z"),
        "America/Santiago": ("2026-04-04T12:00Z", "2026-09-05T12:00Z"),  # At midnight.
        "Australia/Lord_Howe": ("2026-04-04T06:00Z", "2026-10-03T06:00Z"),  # By half an hour.
        "Asia/Kathmandu": ("2026-01-01T00:00Z",),
    }
    waits = 0
    for seed in range(120):
        rng, windows, texts = Random(seed), [], []
        name = rng.choice(list(nights))
        for _ in range(rng.randint(1, 2)):
            first, count = rng.randrange(7), rng.randint(3, 6)
            ends = rng.sample([*range(0, 240, 5), *range(240, 1440, 60)], 2)
            windows.append(({(first + day) % 7 for day in range(count + 1)}, *ends))
            hours = "-".join(f"{end // 60}:{end % 60:02}" for end in ends)
            texts.append(f"{DAYS[first]}-{DAYS[(first + count) % 7]} {hours}")
        start = datetime.fromisoformat(rng.choice(nights[name])).timestamp()
        start += 300 * rng.randrange(200)
        zone, steps = ZoneInfo(name), rng.randint(1, 8)
        expected, clear = math.inf, 0
        for step in range(15 * 288):
            local = datetime.fromtimestamp(start + 300 * step, zone)
            if (clear := 0 if is_closed(windows, local) else clear + 1) == steps:
                expected = start + 300 * (step - steps + 1)
                break
        terms = bank(no_moves=tuple(texts), timezone=name, margin=200)
        assert first_opening([terms], start, 300 * steps - 201) == expected, seed
        waits += expected > start
    assert 30 < waits < 110
