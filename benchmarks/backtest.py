"""How well the forecast and simple baselines foresee each host's excess, on recorded load."""

from collections import defaultdict
from types import SimpleNamespace

import msgspec
import numpy as np

from benchmarks.fortnight import HOURS, ROOMY, SEEDS
from benchmarks.workbench import say
from tools.traces import fortnight
from trimtab.api import Snapshot
from trimtab.load.forecast import (
    DAY,
    HORIZON,
    SAMPLES_AN_HOUR,
    WEEK,
    Forecast,
    expected_excess,
)
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, measure
from trimtab.load.profile_statistics import estimated_peaks
from trimtab.load.profiles import show_hourly_loads
from trimtab.metrics.readings import Readings, Samples
from trimtab.model.cluster import Cluster
from trimtab.replay.recording import Recording
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.base import MetricsWanted
from trimtab.text import no_progress

_AHEAD = HORIZON * SAMPLES_AN_HOUR  # Samples.
_WORTH_A_MOVE = BalanceParameters().move_cost
# Which past hours each baseline takes the next twelve to be like, by how many hours ago they began.
_BASELINES = {
    "the last hour lasts": lambda ages: ages == 1,
    "the same hours yesterday": lambda ages: (ages <= DAY) & (-ages % DAY < HORIZON),
    "the same hours a week ago": lambda ages: (ages <= WEEK) & (-ages % WEEK < HORIZON),
    "the same hours of the last seven days": lambda ages: (ages <= WEEK) & (-ages % DAY < HORIZON),
    "all past hours alike": lambda ages: ages > 0,
}


def compared(bench, traces):
    seeds, pairs = range(bench.seed, bench.seed + SEEDS), defaultdict(list)
    for seed in seeds:
        say(f"a backtest of seed {seed}")
        cloud, cpu = fortnight.build(traces, seed)
        for actual, forecasts in hourly_forecasts(msgspec.convert(cloud, Snapshot), cpu):
            for name, expected in forecasts.items():
                pairs[name].append((expected, actual))
    title = f"Threshold {ROOMY}, seeds {seeds[0]} to {seeds[-1]}"
    header = ["forecaster", "error", "% of the excess missed", "% false alarms"]
    rows = {name: scores(*np.hstack(each)) for name, each in pairs.items()}
    return {"listings": [{"title": title, "header": header, "rows": rows}]}


def scores(expected, actual):
    is_warned = expected > _WORTH_A_MOVE
    return [
        float(np.sqrt(np.mean((expected - actual) ** 2))),
        float(100 * actual[~is_warned].sum() / actual.sum()),
        float(100 * np.mean(actual[is_warned] <= _WORTH_A_MOVE)),
    ]


def hourly_forecasts(snapshot, cpu):
    """At each hour of the last week: each host's true excess ahead, and each forecast of it."""
    guests, samples = cpu.shape
    times = fortnight.MONDAY.timestamp() + 300 * np.arange(samples)
    rows = np.tile(np.arange(guests), samples)
    readings = Readings(
        {"cpu": Samples(rows, times.repeat(guests), 1.0 * cpu.T.ravel())}, times[-1]
    )
    source = SimpleNamespace(name="the trace", read=lambda _: readings)
    wanted = MetricsWanted(("cpu",), profiles=True)
    recording = Recording(snapshot, source, wanted, None, np.inf, no_progress)
    table = GuestTable(Cluster(snapshot))
    vcpus = table.column(lambda demand: demand.flavor.vcpus)
    levels = np.array([table.per_host(column * vcpus) for column in cpu.T]) / fortnight.CORES
    excess = np.maximum(levels - ROOMY, 0)
    for at in range(samples - HOURS * SAMPLES_AN_HOUR, samples - _AHEAD, SAMPLES_AN_HOUR):
        table.remeasure(recording.seen_at(times[at], table.host))
        show_hourly_loads(table, CPU, recording.profiles_at(times[at])[CPU])
        yield excess[at + 1 : at + 1 + _AHEAD].sum(axis=0), _forecasts(table)


def _forecasts(table):
    load = measure(table, CPU)
    forecast = Forecast(table, load)
    over, at_peaks = (
        forecast.of_hosts(hours) - ROOMY * load.size[:, None]
        for hours in (forecast.means, estimated_peaks(forecast.means))
    )
    excess, ages = (
        _AHEAD * np.maximum(over, 0) / load.size[:, None],
        forecast.until - forecast.hours,
    )
    variance = table.per_host(forecast.variance)
    parts = expected_excess(at_peaks, variance, load.size, forecast.weights)
    return {
        "the present lasts": excess[:, 0],
        **{name: excess[:, 1:][:, like(ages)].mean(axis=1) for name, like in _BASELINES.items()},
        "trimtab": parts.sum(axis=1),
    }
