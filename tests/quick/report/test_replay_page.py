"""What the page about a replay says and plots."""

import re
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.histories import day_source
from tests.support.pages import ODD_NAMES, Reader, made_up_replay
from trimtab.demo.day import generate_day
from trimtab.demo.generate import generate_cloud
from trimtab.model.replay import Replay
from trimtab.model.scope import Scope
from trimtab.replay.replay import replay_history
from trimtab.report.html.replay import replay_page


def with_figures(untouched, left, moves):
    replay = made_up_replay(samples=3)
    [run] = replay.runs
    balanced, idle = (
        replace(run.balanced, overload=left),
        replace(run.untouched, overload=untouched),
    )
    return replace(replay, runs=[replace(run, balanced=balanced, untouched=idle, move_count=moves)])


def lines(html, look):
    """For each chart with such a line: its stretches, as lists of points."""
    paths = re.findall(rf'<path class="{look}" d="(M[\d. Mh]*h0)"', html)
    numbers = [[part.split() for part in re.findall(r"M([\d. ]+)", path)] for path in paths]
    return [
        [list(zip(map(float, part[::2]), map(float, part[1::2]), strict=True)) for part in path]
        for path in numbers
    ]


@pytest.mark.parametrize(
    ("figures", "tone", "headline"),
    [
        ((100, 10, 7), "good", "7 moves would have cut the time over 30% CPU by 90%."),
        ((1000, 1, 7), "good", "7 moves would have cut the time over 30% CPU by 99%."),
        ((10, 0, 1), "good", "1 move would have cut the time over 30% CPU by 100%."),
        ((10, 10, 7), "caution", "7 moves would not have cut the time over 30% CPU."),
        ((0, 3, 7), "caution", "7 moves would have lengthened the time over 30% CPU."),
        ((9, 9, 0), "caution", "Hosts were over 30% CPU, and trimtab would have moved nothing."),
        ((0, 0, 0), "plain", "No host was seen over 30% CPU."),
    ],
)
def test_the_verdict(figures, tone, headline):
    page = Reader(replay_page(with_figures(*figures)))
    assert (page.tone, page.headline) == (tone, headline)
    assert f"Overload {figures[0]:,} → {figures[1]:,}" in page.text


def test_both_courses_are_plotted_on_one_scale():
    html = replay_page(made_up_replay(samples=3))  # 3, 10, 3 hot hosts against 0, 1, 0.
    [untouched], [balanced] = lines(html, "untouched")[0], lines(html, "balanced")[0]
    assert [x for x, _ in untouched] == [x for x, _ in balanced] == [0, 500, 1000]
    assert 1000 - untouched[1][1] == pytest.approx(10 * (1000 - balanced[1][1]), rel=0.01)
    assert Reader(html).row("2026-01-05") == [
        *("2026-01-05 00:00", "web id-1", "A", "B", "live", "It was hot.")
    ]


def test_a_gap_in_the_samples_is_not_drawn_over():
    replay = made_up_replay(samples=8)
    times = [time + timedelta(hours=5 * (at > 4)) for at, time in enumerate(replay.times)]
    stretches = lines(replay_page(replace(replay, times=times)), "balanced")[0]
    assert list(map(len, stretches)) == [5, 3]


def test_a_long_history_stays_small_and_keeps_a_lone_peak():
    replay = made_up_replay(samples=10_000)
    replay.runs[0].balanced.hot_hosts[5003] = 50
    html = replay_page(replay)
    assert len(html) < 100_000
    assert min(y for _, y in lines(html, "balanced")[0][0]) < 100


def test_thresholds_are_compared_only_if_there_are_several():
    page = Reader(replay_page(made_up_replay((60.0, 30.0), samples=1)))
    assert [row[:3] for row in page.rows[1:3]] == [["10", "1", "90% less"], ["5", "1", "80% less"]]
    assert "Thresholds" not in Reader(replay_page(made_up_replay(samples=1))).text


def test_several_thresholds_open_on_their_comparison_with_one_scale():
    html = replay_page(made_up_replay((60.0, 30.0), samples=3))  # At most 5 and 10 hot hosts.
    assert Reader(html).headline == "2 thresholds compared, from 30% to 60% CPU."
    assert re.findall(r'<section class="card" id="(\w+)"', html)[0] == "thresholds"
    at_30, at_60 = (1000 - chart[0][1][1] for chart in lines(html, "untouched")[:2])
    assert at_30 == pytest.approx(2 * at_60, rel=0.01)


def test_the_page_has_the_scope_the_faults_and_what_never_moves():
    cloud = Cloud("A", "B", "C").host("dead", state="down").guest("id-1", "A")
    cloud = cloud.guest("still", "C").guest("lost", "dead").snapshot()
    page = Reader(replay_page(with_figures(10, 0, 1), cloud, Scope(exclude_hosts=("C",))))
    assert "Scope: the whole cloud; without host C." in page.text
    assert page.tone == "caution" and "1 host is down with guests" in page.headline
    assert page.row("still")[1] == "C"
    assert [page.row(name)[1:] for name in "AC"] == [
        ["in service", "1", "0"],
        ["out of scope", "0", "0"],
    ]


def test_a_host_that_the_audits_leave_overloaded_is_in_the_headline():
    cloud = generate_cloud(12, 1)
    source = day_source(cloud, generate_day(cloud, 1, 3))
    replay = replay_history(cloud, source, [{"threshold": 99, "other_threshold": 1}])
    page = Reader(replay_page(replay, cloud))
    assert page.tone == "caution" and "hosts are overloaded" in page.headline


def test_a_replay_with_no_samples():
    assert Reader(replay_page(Replay(moves=[]))).headline == "No samples."


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items())
def test_names_stay_text(name, shown):
    page = Reader(replay_page(made_up_replay(samples=2, guest=name)))
    assert page.row("2026-01-05")[1] == f"{shown} id-1"


def test_overload_with_no_move_is_called_what_the_manual_calls_it():
    replay = made_up_replay(samples=2)
    runs = [replace(replay.runs[0], threshold=each, beyond_help=1) for each in (40, 50)]
    text = Reader(replay_page(replace(replay, runs=runs))).text
    assert "No move found" in text and "no move found for 1" in text
