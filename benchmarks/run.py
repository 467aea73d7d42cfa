"""Run the benchmarks. docs/benchmarks.md has the method.

Exit status: 0, whichever targets are met; 2 if something could not be run.
"""

import argparse
import os
import platform
import re
import sys
import tempfile
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

from benchmarks import (
    awkward,
    backtest,
    calm,
    defragment,
    dense,
    fortnight,
    peers,
    strategies,
    tables,
    targets,
)
from benchmarks.environments import BenchError, needs, peer_python
from benchmarks.page import RESULTS, saved_results
from benchmarks.workbench import HOSTS, SECONDS, Workbench, given_cloud, say
from tests.support.referee import Referee, RefereeError
from trimtab.api import TrimtabError, write_json

SECTIONS = {
    "peers": peers.on_generated_clouds,
    "speed": targets.speed,
    "quality": targets.quality,
    "dense": dense.on_generated_clouds,
    "scale": targets.scale,
    "strategies": strategies.timed,
    "defragment": defragment.gained,
    "awkward": awkward.timed,
    "watcher": strategies.beside_watcher,
    "calm": calm.on_generated_days,
}
TRACED = {  # These need a folder of traces.
    "recorded": calm.on_recorded_days,
    "fortnight": fortnight.replayed,
    "backtest": backtest.compared,
}
_PLANNERS = ("watcher", "rebalancer", "cpsat", "kronos")
_PEERS_NEEDED = {"peers": _PLANNERS, "snapshots": _PLANNERS, "dense": ("anneal", "cpsat")}
_PEERS_NEEDED |= dict.fromkeys(("watcher", "calm", "days", "recorded"), ("watcher",))


def arguments(argv):
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--only", nargs="+", choices=[*SECTIONS, *TRACED])
    what.add_argument("--snapshots", nargs="+", type=Path, help="in place of generated clouds")
    what.add_argument("--days", nargs="+", type=Path, help="snapshots, each with its CSV file")
    parser.add_argument("--dense", type=Path, help="a folder of nearly full snapshots")
    parser.add_argument(
        "--traces", type=Path, default=os.environ.get("TRACES") or None, help="see tools/traces"
    )
    parser.add_argument("--hosts", type=int, default=HOSTS, help="all sizes scale with this one")
    parser.add_argument("--limit", type=int, default=SECONDS, help="seconds for each search")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--results", type=Path, default=RESULTS)
    given = parser.parse_args(argv)
    given.only = given.only or [*SECTIONS, *(TRACED if given.traces else ())]
    if (traced := TRACED.keys() & given.only) and not (given.traces and given.traces.is_dir()):
        parser.error(f"the section {min(traced)} needs TRACES, a folder of traces")
    if given.hosts < 250 or given.limit < 1:
        parser.error("HOSTS must be 250 or more, and LIMIT 1 or more")
    if given.dense and (given.snapshots or given.days or "dense" not in given.only):
        parser.error("DENSE is for the section dense, which this run leaves out")
    return given


def machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text() if info.exists() else "")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    packages = [needs(peer)[1][0].replace("==", " ") for peer in (*_PLANNERS, "anneal")]
    return {
        "machine": f"{model[1] if model else platform.machine()}, {os.cpu_count()} cores, "
        f"{memory:.0f} GiB, {platform.system()}",
        "cores": os.cpu_count(),
        "software": ", ".join(
            [f"Python {platform.python_version()}", f"trimtab {version('trimtab')}", *packages]
        ),
    }


def run(given):
    traced = {name: partial(measure, traces=given.traces) for name, measure in TRACED.items()}
    sections = {name: (SECTIONS | traced)[name] for name in given.only}
    if given.dense:
        paths = dense.snapshots_in(given.dense)
        sections["dense"] = lambda bench: dense.on_snapshots(bench, paths)
    if given.snapshots:
        clouds = [given_cloud(path) for path in given.snapshots]
        sections = {"snapshots": lambda bench: peers.on_snapshots(bench, clouds)}
    if given.days:
        days = [calm.given_day(path) for path in given.days]
        sections = {"days": lambda bench: calm.on_given_days(bench, days)}
    for peer in (peer for name in sections for peer in _PEERS_NEEDED.get(name, ())):
        peer_python(peer)  # What is missing is said now, not minutes into the run.
    results, missed = saved_results(given.results), 0
    given.results.parent.mkdir(parents=True, exist_ok=True)
    settings = {"hosts": given.hosts, "seconds": given.limit, "seed": given.seed}
    with tempfile.TemporaryDirectory(prefix="trimtab-bench-") as scratch, Referee() as referee:
        bench = Workbench(Path(scratch), referee, **settings)
        for name, measure in sections.items():
            began, load = time.monotonic(), os.getloadavg()[0]
            section = measure(bench)
            took, load = time.monotonic() - began, max(load, os.getloadavg()[0])
            about = {"date": time.strftime("%Y-%m-%d"), "took": took, "load": load}
            results[name] = section | {"run": machine() | settings | about}
            write_json(given.results, results)
            print(f"\n## {name} ({took:.0f} s)\n\n{tables.section_text(section)}\n", flush=True)
            missed += sum(not check["met"] for check in section.get("checks", ()))
    say(f"targets missed: {missed}. The results are in {given.results}.")
    # The targets are set for the generated clouds; on a user's own they only inform.
    return 0


def main(argv=None):
    try:
        return run(arguments(argv))
    except (BenchError, FileNotFoundError, RefereeError, TrimtabError) as error:
        say(str(error))
        return 2


if __name__ == "__main__":
    sys.exit(main())
