"""`trimtab replay`, on the files that `trimtab demo` writes."""

import json

import pytest

from tests.support.command import trimtab


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("replay")
    cloud, day = folder / "cloud.json", folder / "day.csv"
    made = trimtab("demo", "--hosts", 9, "-o", cloud, "--metrics", day, "--format", "json")
    assert made.status == 0
    return cloud, "--metrics", day


def test_thresholds_are_compared_and_the_files_hold_the_first(files, tmp_path):
    out, page = tmp_path / "replay.json", tmp_path / "day.html"
    given = ("-p", "threshold=16,20", "-p", "threshold=90", "-p", "cross_zones=true")
    done = trimtab("replay", *files, *given, "--hours", 2, "-o", out, "--html", page)
    replay = json.loads(out.read_text())
    assert (done.status, replay["version"], len(replay["times"])) == (0, 1, 24)
    assert [run["threshold"] for run in replay["runs"]] == [16, 20, 90]
    assert len(replay["moves"]) == replay["runs"][0]["move_count"] > 0
    assert {move["at"] for move in replay["moves"]} <= set(replay["times"])
    assert all(word in done.out for word in ("16%", "20%", "90%", "doing nothing", "GiB"))
    assert "Warnings" not in done.out
    assert "<svg" in page.read_text()


def test_a_file_is_replayed_whole_or_until_a_time(files):
    quiet = ("-p", "threshold=100", "--interval", 86400, "--format", "json")
    assert len(trimtab("replay", *files, *quiet).json()["times"]) == 288
    times = trimtab("replay", *files, *quiet, "--until", "2026-01-05T01:10+01:00").json()["times"]
    assert times == [f"2026-01-05T00:{minute:02}:00Z" for minute in (0, 5, 10)]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--interval", "0"), "--interval must be"),
        (("--interval", "nan"), "--interval must be"),
        (("--hours", "-1"), "--hours must be"),
        (("--until", "yesterday"), "--until yesterday: expected a time"),
        (("-p", "threshold=30,"), "threshold"),
        (("-p", "threshold=30,0.4"), "Did you mean 40?"),
        (("-p", "treshold=30"), "Did you mean"),
        (("-p", "metrics=allocated_ram"), "nothing to replay"),
        (("--zone", "nowhere"), "matches no host"),
    ],
)
def test_bad_input_is_named(files, words, message):
    done = trimtab("replay", *files, *words)
    assert (done.status, done.out) == (2, "")
    assert message in done.err


def test_it_needs_a_history_and_never_writes_over_it(files):
    assert "no history was found" in trimtab("replay", files[0]).err
    assert "is also an input" in trimtab("replay", *files, "-o", files[2]).err
