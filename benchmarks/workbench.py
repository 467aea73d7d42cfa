"""What the sections share: clouds, measured processes, and the referee."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from benchmarks.environments import BenchError
from trimtab.api import Snapshot, read_snapshot, write_json
from trimtab.demo.generate import generate_cloud

HERE = Path(__file__).resolve().parent
TRIMTAB = Path(sys.executable).with_name("trimtab")
HOSTS, SECONDS, THRESHOLD = 5000, 20, 25  # What the targets are set for.
_PATIENCE = 900  # Seconds, for a process that has no limit of its own.


class Cloud(NamedTuple):
    """A snapshot, its file, and its name in the tables."""

    label: str
    path: Path
    snapshot: Snapshot


def given_cloud(path):
    return Cloud(Path(path).name, Path(path).resolve(), read_snapshot(path))


def say(text):
    print(f"bench: {text}", file=sys.stderr, flush=True)


class Workbench:
    """The settings of one run, its scratch folder and its referee."""

    def __init__(self, scratch, referee, hosts=HOSTS, seconds=SECONDS, seed=1):
        self.scratch, self.referee, self.seconds, self.seed = scratch, referee, seconds, seed
        self.small, self.medium, self.large, self.huge = hosts // 25, hosts // 5, hosts, 10 * hosts
        self._clouds, self._errors = {}, ""

    def cloud(self, hosts, *, plain=False, tangled=False):
        kind = "plain hosts" if plain else "tangled hosts" if tangled else "hosts with rules"
        label = f"{hosts:,} {kind}"
        if label in self._clouds:
            return self._clouds[label]
        say(f"generating {label}")
        more = {"tied": 1 / 3, "own_projects": True} if tangled else {}
        cloud = self.saved(label, generate_cloud(hosts, self.seed, plain=plain, **more))
        if hosts < self.huge:  # That one is used once, and is too large to keep.
            self._clouds[label] = cloud
        return cloud

    def saved(self, label, snapshot):
        cloud = Cloud(label, self.scratch / f"{label}.json", snapshot)
        write_json(cloud.path, snapshot)
        return cloud

    def measure(self, *command, limit=_PATIENCE, statuses=(0,)):
        """Wall time, CPU time and peak memory of a whole process. `output` has what it printed."""
        launch = [sys.executable, "-IS", HERE / "launch.py", limit, self.scratch / "output"]
        done = subprocess.run([*map(str, [*launch, *command])], capture_output=True, text=True)
        self._errors = done.stderr[-2000:]
        cost = json.loads(done.stdout or '{"status": null, "cut_off": false}')
        if (status := cost.pop("status")) not in statuses and not cost["cut_off"]:
            words = " ".join(map(str, command))
            raise BenchError(f"{words} ended with status {status}:\n{self._errors}")
        return cost

    def output(self):
        return (self.scratch / "output").read_text()

    def plan(self, cloud, *options, limit=_PATIENCE, **parameters):
        """The cost of the whole `trimtab plan` process, and its moves: None if it was cut off."""
        file = self.scratch / "plan.json"
        file.unlink(missing_ok=True)
        command = [TRIMTAB, "plan", cloud.path, "-o", file, *options, *as_options(parameters)]
        cost = self.measure(*command, limit=limit, statuses=(0, 1))
        if cost["cut_off"]:
            return cost, None
        if not file.exists():
            raise BenchError(f"{' '.join(map(str, command))} wrote no plan:\n{self._errors}")
        return cost, json.loads(file.read_bytes())["moves"]

    def judge(self, cloud, moves, threshold=THRESHOLD):
        return self.referee.check(cloud.snapshot, {"moves": moves}, "cpu", threshold)


def as_options(parameters):
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in parameters.items()}
    return [word for name, text in texts.items() for word in ("-p", f"{name}={text}")]


def quickest(*measures, rounds=3):
    """The quickest run of each. They take turns, so that a busy moment falls on all alike."""
    runs = [[measure() for measure in measures] for _ in range(rounds)]
    return [min(costs, key=lambda cost: cost["seconds"]) for costs in zip(*runs, strict=True)]
