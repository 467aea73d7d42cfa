"""Pack public traces of load into the files that day.py and fortnight.py read.

    python tools/traces/pack.py bitbrains rnd/2013-8 2013-08-12 14 traces/bitbrains-fortnight.npz
    python tools/traces/pack.py planetlab 20110303 traces/planetlab-day1.npz

README.md in this folder says where the traces come from, and which files the benchmarks need.
"""

import argparse
from datetime import UTC, date, datetime, time
from pathlib import Path

import numpy as np

STEP, SAMPLES_A_DAY = 300, 288
MOST_MISSING = 0.05  # A machine that lacks more of its samples is left out.
# Of Bitbrains' columns: the time in seconds, cores, CPU in percent, and RAM held and used in KB.
_COLUMNS = (0, 1, 4, 5, 6)


def bitbrains(folder, first_day, days):
    """The folder has a file NUMBER.csv for each machine. Days are in UTC."""
    start, count = datetime.combine(first_day, time(), UTC).timestamp(), days * SAMPLES_A_DAY
    paths = sorted(folder.glob("*.csv"), key=lambda path: int(path.stem))
    machines = [each for path in paths if (each := _machine(path, start, count))]
    if not machines:
        raise ValueError(f"no file in {folder} has the samples of those days")
    return {name: np.array([each[name] for each in machines]) for name in machines[0]}


def _machine(path, start, count):
    rows = np.loadtxt(path, delimiter=";", skiprows=1, usecols=_COLUMNS, ndmin=2)
    slots = (rows[:, 0] - start) // STEP
    is_used = (slots >= 0) & (slots < count) & (rows[:, 1] > 0) & (rows[:, 3] > 0)
    slots, firsts = np.unique(slots[is_used], return_index=True)
    if len(slots) < (1 - MOST_MISSING) * count:
        return None
    # A gap repeats the sample before it.
    before = np.maximum(np.searchsorted(slots, np.arange(count), side="right") - 1, 0)
    _, cores, cpu, held, used = rows[is_used][firsts[before]].T
    return {
        "source_id": np.uint16(path.stem),
        "vcpus": np.uint16(np.median(cores)),
        "ram_mb": np.uint32(round(np.median(held) / 1024)),
        "cpu_percent": _percents(cpu),
        "ram_percent": _percents(100 * used / held),
    }


def planetlab(folder):
    """The folder is one day. It has a file for each machine, with a percentage on each line."""
    if not (paths := sorted(folder.iterdir())):
        raise ValueError(f"{folder} is empty")
    return {"cpu_percent": _percents(np.array([np.loadtxt(path) for path in paths]))}


def _percents(values):
    return np.rint(values).clip(0, 100).astype(np.uint8)


def main(argv=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    kinds = parser.add_subparsers(required=True)
    for read, more in (
        (bitbrains, {"first_day": date.fromisoformat, "days": int}),
        (planetlab, {}),
    ):
        own = kinds.add_parser(read.__name__, help=read.__doc__)
        own.set_defaults(read=read)
        for name, kind in {"folder": Path, **more, "output": Path}.items():
            own.add_argument(name, type=kind)
    given = vars(parser.parse_args(argv))
    read, output = given.pop("read"), given.pop("output")
    try:
        arrays = read(**given)
        output.parent.mkdir(parents=True, exist_ok=True)
        np.savez_compressed(output, **arrays)
    except (OSError, ValueError) as error:
        parser.error(str(error))
    print(f"{output}: {len(arrays['cpu_percent']):,} machines")


if __name__ == "__main__":
    main()
