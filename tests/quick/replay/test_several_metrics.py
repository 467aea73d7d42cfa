"""A replay with several thresholds, and with a parked guest."""

from pathlib import Path

import pytest

from tests.support.command import trimtab
from tests.support.histories import START, STEP, curves, source_of
from tests.support.pages import Reader
from tests.support.several import BOTH, SWAP, hot_in_each, must_swap
from trimtab.api import MetricsError
from trimtab.metrics.readings import Samples
from trimtab.replay.replay import replay_history

TYPED = 'thresholds={"instance_cpu_usage": 60, "instance_ram_usage": 85}'


def steady(snapshot, ram_at=range(3)):
    """Three samples of the snapshot's own load."""
    usages = list(enumerate(guest.usage for guest in snapshot.instances))
    cpu = [(row, START + STEP * at, it.cpu_percent) for at in range(3) for row, it in usages]
    ram = [(row, START + STEP * at, it.ram_mb) for at in ram_at for row, it in usages]
    return source_of({"cpu": Samples.of(cpu), "ram": Samples.of(ram)})


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ram", ["instance_ram_usage", "allocated_ram"])
def test_a_host_is_hot_over_any_threshold(order, ram):
    snapshot = hot_in_each(locked=True).snapshot()
    thresholds = dict([("instance_cpu_usage", 60), (ram, 85)][::order])
    (run,) = replay_history(snapshot, steady(snapshot), [{"thresholds": thresholds}]).runs
    assert (run.untouched.hot_hosts, run.balanced.hot_hosts) == ([2, 2, 2], [2, 1, 1])
    assert (run.beyond_help, run.move_count) == (3, 1)


def test_a_host_over_two_thresholds_counts_once():
    snapshot = hot_in_each(locked=True).snapshot()
    given = {"thresholds": {"instance_ram_usage": 85, "allocated_ram": 85}}
    assert replay_history(snapshot, steady(snapshot), [given]).runs[0].untouched.overload == 3


def test_sustained_goes_by_each_metric():
    snapshot = hot_in_each().snapshot()
    replay = replay_history(snapshot, steady(snapshot), [{"thresholds": BOTH, "sustained": 300}])
    assert replay.runs[0].moves_by_sample == [0, 2, 0]


def test_samples_that_the_second_metric_lacks_are_not_passed_over():
    snapshot, given = hot_in_each().snapshot(), [{"thresholds": BOTH}]
    warnings = replay_history(snapshot, steady(snapshot, [0, 2]), given).warnings
    assert any(each.startswith("4 RAM samples missing") for each in warnings)
    with pytest.raises(MetricsError, match="no RAM sample"):
        replay_history(snapshot, steady(snapshot, []), given)


def test_text_json_and_page_name_every_threshold(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    hot_in_each().write(Path("cloud.json"))
    loads = {"a1": "100,1024", "a2": "100,1024", "b1": "100,28672", "b2": "100,28672"}
    rows = [f"{START + STEP * at},{name},{loads[name]}" for at in range(2) for name in loads]
    Path("day.csv").write_text("\n".join(["timestamp,instance,cpu_percent,ram_mb", *rows]))
    command = "replay", "cloud.json", "--metrics", "day.csv", "-p", TYPED
    text = " ".join(trimtab(*command, "--html", "page.html").out.split())
    assert "4 host samples were over 60% CPU or 85% RAM" in text
    assert "60% CPU or 85% RAM 2 4 2" in text
    page = Reader(Path("page.html").read_text())
    assert page.headline == "2 moves would have cut the time over 60% CPU or 85% RAM by 50%."
    assert "87.5% RAM, at its peak" in page.text
    (run,) = trimtab(*command, "--format", "json").json()["runs"]
    assert run["other_thresholds"] == {"instance_ram_usage": 85}
    assert run["untouched"]["other_hottest"] == {"instance_ram_usage": [87.5, 87.5]}
    assert "takes the place of" in trimtab(*command, "-p", "threshold=25,60").err


def test_both_moves_of_a_parked_guest_are_counted():
    snapshot = must_swap().snapshot()
    source = curves(snapshot, **{guest.id: [100, 100] for guest in snapshot.instances})
    (run,) = replay_history(snapshot, source, [SWAP]).runs
    assert (run.move_count, run.moved_again, run.ram_copied_mb) == (3, 1, 3 * 32 * 1024)
    assert run.balanced.hot_hosts == [1, 0]
