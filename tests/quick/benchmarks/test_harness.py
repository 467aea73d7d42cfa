"""The harness's own parts. The peers and the referee are too slow to install for a quick test."""

import shutil
import sys
from xml.etree import ElementTree

import pytest

from benchmarks import contenders, environments, page, peers, run
from benchmarks.environments import BenchError
from benchmarks.loads import Loads, after
from benchmarks.workbench import Workbench
from trimtab.model.snapshot import Flavor, Host, Instance, Snapshot, Usage


class RefusesTheFirstMove:
    def check(self, snapshot, plan, metric, threshold):
        hot = Loads(after(snapshot, plan["moves"][1:])).hot(threshold)
        figures = {"hosts_over": len(hot), "cpu": {"stdev": 1.0}}
        return {"rejected": 1, "rejections": [{"index": 0}], "after": figures}


def test_the_bound_sheds_the_busiest_and_skips_stuck_hosts():
    loads = {"a": [10, 90, 80, 70, 60], "b": [90, 90, 5], "c": [20]}
    guests = [
        Instance(f"{host}{n}", host, "f", usage=Usage(load), locked=host == "b" and n < 2)
        for host, each in loads.items()
        for n, load in enumerate(each)
    ]
    hosts = [Host(name, 6, 9999, 99) for name in loads]
    cloud = Snapshot(version=1, hosts=hosts, flavors=[Flavor("f", 1, 1, 1)], instances=guests)
    assert Loads(cloud).bound(25) == (2, {"b"})


def test_a_process_is_measured_alone_and_its_failure_is_told(tmp_path):
    bench, ballast = Workbench(tmp_path, None), b"x" * 2**27
    cost = bench.measure(sys.executable, "-IS", "-c", "b'x' * 2**25")
    assert 32 < cost["peak_mb"] < len(ballast) / 2**20
    assert bench.measure(shutil.which("sleep"), 600, limit=0.01)["cut_off"]
    with pytest.raises(BenchError, match="status 1:\nbroken"):
        bench.measure(sys.executable, "-IS", "-c", "raise SystemExit('broken')")


def test_a_run_reaches_the_page_and_the_chart(tmp_path):
    bench = Workbench(tmp_path, RefusesTheFirstMove())
    ours = contenders.trimtab(bench, bench.cloud(100, plain=True), "workload_balance", {})
    assert ours["moves"] > 0
    assert (ours["refused"], ours["hot"], ours["hot_if_none_refused"]) == (1, 1, 0)
    theirs = ours | {"planner": "Rebalancer", "setting": "single", "peak_mb": 1}
    first_solution = theirs | {"setting": "hasty", "hot_if_none_refused": 3}
    rows = [ours, theirs | {"seconds": 10 * ours["seconds"]}, first_solution]
    contest = {"case": "a <cloud>", "about": "", "goal": "hot", "rows": rows}
    about = run.machine() | dict.fromkeys(("date", "hosts", "seconds", "seed", "load", "took"), 1)
    results = {name: {"run": about} for name in run.SECTIONS}
    results["peers"] |= {"contests": [contest], "checks": peers.against_rebalancer(contest)}
    results["snapshots"] = {"contests": [contest | {"case": "private.json"}], "run": about}
    copy = shutil.copy(page.PAGE, tmp_path / "page.md")

    page.rewrite(results, copy)

    text = copy.read_text()
    assert "fastest (single) ÷ trimtab's | 10 | 1 | ≥ 20 | **no** |" in text
    assert "| a <cloud> | Rebalancer | memory |" in text
    assert "private.json" not in text
    assert "a <cloud>" in ElementTree.parse(tmp_path / "page.svg").getroot().itertext()
    with pytest.raises(BenchError, match='ONLY="scale"'):
        page.rewrite({name: results[name] for name in results if name != "scale"}, copy)


def test_a_missing_python_is_named(tmp_path, monkeypatch):
    for name in ("PYENV_ROOT", "HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    with pytest.raises(BenchError, match=r"rebalancer needs Python 3\.99 or later"):
        environments.find_python((3, 99), "rebalancer")
