"""warm_plan.py SNAPSHOT STRATEGY PARAMETERS: print a plan, timed from the loaded snapshot."""

import json
import sys
import time

import msgspec

from trimtab.api import make_plan, read_snapshot
from trimtab.demo.generate import generate_cloud
from trimtab.strategies.catalogue import strategy_named


def main(path, strategy, parameters):
    # Another cloud, so that imports are done but nothing about this one is remembered.
    make_plan(generate_cloud(12, 0, plain=True), parameters={"threshold": 20})
    strategy_named(strategy)
    snapshot = read_snapshot(path)
    began, cpu_began = time.perf_counter(), time.process_time()
    plan = make_plan(snapshot, strategy, json.loads(parameters))
    cost = {"seconds": time.perf_counter() - began, "cpu_seconds": time.process_time() - cpu_began}
    sys.stdout.buffer.write(msgspec.json.encode({"moves": plan.moves, **cost}))


if __name__ == "__main__":
    main(*sys.argv[1:])
