"""The commands of docs/benchmarks.md run, on tiny inputs, with the real peers and referee.

They run in a copy, so that the page stays as it is. A line that asks for every section gets one.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.run import SECTIONS
from tests.packaging.example_files import succeed
from tests.packaging.pythons import python_of
from tests.quick.benchmarks.test_dense import MODEL
from tests.support.manual import BENCHMARKS, ROOT, lines_for

((PAGE, LINES),) = lines_for(BENCHMARKS).items()
RESULTS = Path("build/bench.json")
# The variable that chooses what a line measures, with the section that it must then write.
SECTION_FOR = {"SNAPSHOTS": "snapshots", "DAYS": "days", "TRACES": "backtest"}


@pytest.fixture
def _checkout(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for_peers = python_of("3.13", tmp_path).parent
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{for_peers}")
    shutil.copytree(ROOT / "benchmarks", "benchmarks")
    with Path("benchmarks/dense.py").open("a") as module:
        module.write("ANNEALER_STEPS = 2000\n")
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")  # So few steps take less time than compiling.
    for name in ("Makefile", "tests", "tools"):
        Path(name).symlink_to(ROOT / name)
    Path(".venv").symlink_to(sys.prefix)
    for name in ("docs", "traces", "instances"):
        Path(name).mkdir()
    shutil.copy(ROOT / PAGE, PAGE)
    for seed, name in enumerate("ab", 1):
        files = ["-o", f"{name}.json", "--metrics", f"{name}.csv", "--html", "demo.html"]
        succeed("demo", "--hosts", 10, "--seed", seed, *files)
    Path("instances/model_tiny.txt").write_text(MODEL)
    Path("instances/assignment_tiny.txt").write_text("0 0 1")
    busy = np.tile(np.where(np.arange(4032) % 288 > 252, 100, 0), (20, 1))
    sizes = {"vcpus": np.ones(20, int), "ram_mb": np.full(20, 1024)}
    np.savez("traces/bitbrains-fortnight.npz", cpu_percent=busy, **sizes)


def run(*words):
    """The environment is ready, so make must not install into it."""
    env = {"MAKEFLAGS": "READY=", "PYTHONDONTWRITEBYTECODE": ""}
    done = subprocess.run(words, env=os.environ | env, capture_output=True, text=True)
    assert done.returncode == 0, f"{words}\n{done.stdout}{done.stderr}"
    return done.stdout


def measure(words):
    given = dict(word.split("=") for word in words[2:])
    chosen = [SECTION_FOR[name] for name in given if name in SECTION_FOR]
    section = given.get("ONLY") or (chosen or ["scale"])[0]
    only = {} if given.keys() & {"SNAPSHOTS", "DAYS"} else {"ONLY": section}
    small = {"HOSTS": 250, "LIMIT": 1, **only}
    assert f"## {section} (" in run(*words, *(f"{name}={value}" for name, value in small.items()))
    about = json.loads(RESULTS.read_text())[section]["run"]
    assert (about["hosts"], about["seconds"], about["seed"]) == (250, 1, int(given.get("SEED", 1)))


def publish(words):
    """The page needs every section. Those that did not run are empty, and one stands for peers."""
    results = json.loads(RESULTS.read_text())
    empty = {name: {"run": results["scale"]["run"]} for name in SECTIONS}
    RESULTS.write_text(json.dumps(empty | results | {"peers": results["snapshots"]}))
    run(*words)
    assert "| 2,500 hosts with rules |" in Path(PAGE).read_text()
    assert "a.json" in Path(PAGE).with_suffix(".svg").read_text()


@pytest.mark.usefixtures("_checkout")
def test_the_commands_run():
    for line in LINES:
        if line.words[:2] == ["make", "bench"]:
            measure(line.words)
        elif line.words[:2] == ["make", "bench-page"]:
            publish(line.words)
        else:
            run(*line.words)
    assert {each["cloud"] for each in json.loads(RESULTS.read_text())["dense"]["dense"]} == {"tiny"}
