"""The benchmark's own count of a day, against figures worked out by hand."""

import pytest

from benchmarks.environments import BenchError
from benchmarks.tally import DayOfLoad
from trimtab.model.snapshot import Flavor, Host, Instance, Snapshot

CLOUD = Snapshot(
    version=1,
    hosts=[Host("a", 4, 9999, 99), Host("b", 4, 9999, 99), Host("off", 1, 9, 9, status="disabled")],
    flavors=[Flavor("f", vcpus=2, ram_mb=512, disk_gb=1)],
    instances=[
        Instance("x", "a", "f"),
        Instance("y", "a", "f"),
        Instance("halted", "b", "f", state="stopped"),
        Instance("aside", "off", "f"),
    ],
)
# x and y together put a host at 40%, 40%, exactly 30% and 35%.
PERCENTS = {"00:00": (40, 40), "00:05": (40, 40), "01:00": (30, 30), "02:05": (70, "")}


def move(time, source, destination):
    return {
        "instance": "x",
        "source": source,
        "destination": destination,
        "at": f"2026-01-05T{time}Z",
    }


MOVES = [move("00:00", "a", "b"), move("01:00", "b", "a"), move("02:05", "a", "b")]


@pytest.fixture
def day(tmp_path):
    rows = [
        f"2026-01-05T{time}+00:00,{guest.id},{percent}"
        for time, percents in reversed(PERCENTS.items())
        for guest, percent in zip(CLOUD.instances, (*percents, 99, 99), strict=True)
    ]
    (tmp_path / "day.csv").write_text("\n".join(["timestamp,instance,cpu_percent", *rows]))
    return DayOfLoad(CLOUD, tmp_path / "day.csv")


def test_a_sample_is_counted_before_its_moves(day):
    untouched = day.tally([], 30)
    assert (untouched["overload"], untouched["hosts_ever_hot"]) == (3, 1)
    expected = {
        "overload": 2,
        "excess": 15,
        "hosts_ever_hot": 1,
        "moves": 3,
        "ram_copied_mb": 1536,
        "moved_again": 1,
    }
    assert day.tally(MOVES, 30) == expected


def test_a_replay_that_counts_otherwise_fails(day):
    overloads = {"balanced": {"overload": 2, "excess": 15}, "untouched": {"overload": 3}}
    run = dict(threshold=30, move_count=3, ram_copied_mb=1536, moved_again=1, **overloads)
    assert day.confirm({"runs": [run], "moves": MOVES})["overload"] == 2
    for key in run.keys() - {"threshold"}:
        wrong = run | {key: run[key] | {"overload": 0} if key in overloads else 0}
        with pytest.raises(BenchError, match="trimtab says 0"):
            day.confirm({"runs": [wrong], "moves": MOVES})


def test_impossible_moves_and_unreadable_days_fail(day, tmp_path):
    with pytest.raises(BenchError, match="x is not on b"):
        day.tally([move("00:00", "b", "a")], 30)
    with pytest.raises(BenchError, match="no sample"):
        day.tally([move("00:01", "a", "b")], 30)
    (tmp_path / "other.csv").write_text("Time;VM;CPU\n")
    with pytest.raises(BenchError, match=r"other\.csv: .*Expected a plain CSV"):
        DayOfLoad(CLOUD, tmp_path / "other.csv")
