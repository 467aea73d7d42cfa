"""Several thresholds, parked guests and `minimize=ram`, in text and on pages."""

import re
from pathlib import Path

import msgspec
import pytest

from tests.support.command import trimtab
from tests.support.pages import Reader
from tests.support.several import BOTH, SWAP, hot_in_each, must_swap
from trimtab.api import make_plan
from trimtab.model.plan import Move, Plan
from trimtab.planner.freed_hosts import freed_hosts
from trimtab.report.html.report import report_page
from trimtab.report.page import Page
from trimtab.report.plan import write_plan

TYPED = f"thresholds={msgspec.json.encode(BOTH).decode()}"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def marks(html):
    found = re.findall(r'<i class="(\w+)" title="([^"]*)"', html)
    return [(title, look) for look, title in found]


def words(text):
    return " ".join(text.split())


def test_the_text_has_each_metric_and_marks_a_host_that_stays_over_the_second():
    hot_in_each(locked=True).write(Path("cloud.json"))
    cpu, ram = words(trimtab("plan", "cloud.json", "-p", TYPED).out).split("Load in percent")[1:]
    assert "(instance_cpu_usage, threshold 60)" in cpu and "a 75.0 37.5" in cpu
    assert "(instance_ram_usage, threshold 85)" in ram and "b 87.5 87.5" in ram
    assert (cpu.count("hot (RAM)"), ram.count("hot (RAM)")) == (1, 1)


@pytest.mark.parametrize("order", [1, -1])
def test_a_report_with_no_plan_counts_a_host_over_any_threshold(order):
    hot_in_each().write(Path("cloud.json"))
    typed = msgspec.json.encode(dict(list(BOTH.items())[::order])).decode()
    done = trimtab("report", "cloud.json", "-p", f"thresholds={typed}", "-o", "page.html")
    limits = " or ".join(["60% CPU", "85% RAM"][::order])
    assert f"2 of 3 hosts are over {limits}." in done.out
    html = Path("page.html").read_text()
    assert [look for _, look in marks(html)] == ["hot", "hot", "s0"]
    assert Reader(html).text.count("calm") == 1


def test_a_report_shows_a_host_that_the_plan_leaves_over_the_second_threshold():
    snapshot = hot_in_each(locked=True).snapshot()
    report = report_page(snapshot, make_plan(snapshot, parameters={"thresholds": BOTH}))
    assert report.verdict[:2] == ("caution", "Partly solved")
    text = Reader(report.html).text
    assert "Hosts over 60% CPU or 85% RAM 2 → 1" in text and "Busiest host 87.5% RAM" in text
    assert marks(report.html)[4] == ("b: CPU 12.5%, RAM 87.5%", "hot")


def test_a_host_is_not_calm_while_its_second_metric_is_unknown():
    cloud = hot_in_each().guest("c1", "c", usage={"cpu_percent": 1})
    html = report_page(cloud.snapshot(), thresholds=BOTH).html
    assert marks(html)[2] == ("c: CPU 0.1%, RAM unknown", "unknown")
    assert "calm" not in Reader(html).text


def test_other_load_in_the_second_metric_alone_is_noticed():
    plan = make_plan(hot_in_each().snapshot(), parameters={"thresholds": BOTH})
    later = hot_in_each()
    later.data["instances"][-1]["usage"]["ram_mb"] += 1024
    assert report_page(later.snapshot(), plan).verdict.badge == "Other load"


def test_the_deviations_of_stabilization_are_not_taken_for_thresholds():
    given = {"metrics": list(BOTH), "thresholds": {"instance_ram_usage": 1}}
    snapshot = hot_in_each().snapshot()
    html = report_page(snapshot, make_plan(snapshot, "workload_stabilization", given)).html
    assert "hot" not in dict(marks(html)).values() and "RAM" in marks(html)[0][0]


def test_a_plan_with_a_parked_guest_is_borne_out_and_counts_both_its_moves():
    snapshot = must_swap().snapshot()
    plan = make_plan(snapshot, parameters=SWAP)
    report = report_page(snapshot, plan)
    assert report.verdict.badge == "Solved"
    assert "Moves 3 in 3 steps, all live; 1 guest moves twice" in Reader(report.html).text
    write_plan(page := Page(100), plan)
    assert "Moves, in 3 steps; 1 guest moves twice" in str(page)


def test_a_host_on_which_a_guest_only_waits_is_not_freed():
    moves = [Move("vm", "a", "stop"), Move("vm", "stop", "b")]
    plan = Plan(moves=moves, efficacy={"released_compute_nodes_count": 1})
    assert freed_hosts(plan).names == ["a"]


def test_a_plan_that_saves_ram_shows_how_much_it_copies():
    snapshot = hot_in_each().snapshot()
    plan = make_plan(snapshot, parameters={"thresholds": BOTH, "minimize": "ram"})
    assert "RAM to copy 32 GiB" in Reader(report_page(snapshot, plan).html).text
    write_plan(page := Page(100), plan)
    assert "copies up to 32 GiB of RAM" in str(page)
