"""From a snapshot and a source of history to what balancing would have done."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np

from trimtab.errors import InputError
from trimtab.load.measures import BY_READING, MEASURED, METRICS
from trimtab.load.thresholds import other_metrics, thresholds_text
from trimtab.metrics.readings import Metric, Source
from trimtab.model.plan import Alert
from trimtab.model.replay import Replay, Run
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.replay.player import STRATEGY, Player, at_rest
from trimtab.replay.recording import Recording
from trimtab.strategies.balance.capacity import ADVICE, OFTEN
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.balance.workload_balance import WorkloadBalance
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.parameters import parse_parameters
from trimtab.text import Progress, counted, listed, no_progress


def metrics_to_replay(parameters: Sequence[Mapping[str, Any]]) -> MetricsWanted:
    """Checks every run's parameters. Raises InputError."""
    given = [parse_parameters(BalanceParameters, each, STRATEGY) for each in parameters]
    if (wanted := WorkloadBalance.metrics_wanted(given[0])) is None:
        raise InputError(
            f"metrics={','.join(given[0].chosen)} does not change over a history, so there is "
            f"nothing to replay; use {' or '.join(MEASURED)}"
        )
    return wanted


def replay_history(
    snapshot: Snapshot,
    source: Source,
    parameters: Sequence[Mapping[str, Any]],
    *,
    interval: float | None = None,
    end: float | None = None,
    span: float = math.inf,
    scope: Scope | None = None,
    added_filters: Sequence[str] = ("AllHostsFilter",),
    progress: Progress = no_progress,
) -> Replay:
    """One run for each set of parameters, which differ only in `threshold`."""
    wanted, snapshot = metrics_to_replay(parameters), at_rest(snapshot)
    first = Player(snapshot, parameters[0], scope, added_filters)  # A wrong scope fails early.
    recording = Recording(snapshot, source, wanted, end, span, progress)
    warnings = [*first.auditor.caveats, *recording.warnings]
    for metric in wanted.needs:
        noun = f"{BY_READING[metric].label} sample" if len(wanted.needs) > 1 else "sample"
        warnings += _gaps(first, recording, metric, noun)
    runs = [first.play(recording, interval, progress)]
    for each in parameters[1:]:
        runs.append(
            Player(snapshot, each, scope, added_filters).play(recording, interval, progress)
        )
    down, overloaded = first.auditor.down, _overloaded(first)
    summary = [
        _summary(runs[0], first, recording),
        *_lack_of_capacity(runs, len(recording.rounds)),
        *(notice.summary for notice in down),
        *overloaded,
    ]
    is_default = first.threshold == BalanceParameters().threshold
    if len(runs) == 1 and is_default and not first.auditor.parameters["thresholds"]:
        summary.append(f"The threshold of {first.threshold:g}% is the default.")
    return Replay(
        strategy=STRATEGY,
        summary=" ".join(summary),
        cloud=snapshot.cloud,
        parameters=first.auditor.parameters,
        rules=first.auditor.rules,
        metric=first.auditor.parameters["metrics"],
        hosts=int(first.counted.sum()),
        interval=interval,
        times=[datetime.fromtimestamp(each.end, UTC) for each in recording.rounds],
        runs=runs,
        alerts=[
            *(alert for notice in down for alert in notice.alerts),
            *(Alert(name, "overloaded") for name in first.overloaded),
        ],
        warnings=[*(notice.warning for notice in down), *warnings],
        moves=first.moves,
    )


def _lack_of_capacity(runs: list[Run], samples: int) -> list[str]:
    """It is said of the highest threshold for which it holds."""
    if not (full := [run for run in runs if run.near_capacity >= OFTEN * samples]):
        return []
    run = max(full, key=lambda each: each.threshold)
    which = "a threshold" if run.other_thresholds else f"the threshold of {run.threshold:g}%"
    return [
        f"In {counted(run.near_capacity, 'sample')}, the hosts' mean load was near or over "
        f"{which}. {ADVICE}"
    ]


def _overloaded(player: Player) -> list[str]:
    if not player.overloaded:
        return []
    given = player.auditor.parameters
    other = " or ".join(METRICS[name].label for name in other_metrics(player.thresholds))
    hosts = (f"{name} ({counted(n, 'audit')})" for name, n in player.overloaded.most_common())
    return [f"Left over {given['other_threshold']:g}% {other} (other_threshold): {listed(hosts)}."]


def _gaps(player: Player, recording: Recording, metric: Metric, noun: str) -> list[str]:
    table = player.auditor.table
    missed = sum(np.isnan(recording.loads(metric, each)).astype(int) for each in recording.rounds)
    missed = np.where(player.counted[table.host], missed, 0)
    if not missed.any():
        return []
    labels = [table.guests[row].label for row in np.argsort(-missed, kind="stable")[:4].tolist()]
    count = int(np.count_nonzero(missed))
    names = listed(labels[: min(count, 3)]) + (", ..." if count > 3 else "")
    return [
        f"{counted(int(missed.sum()), noun)} missing, for {counted(count, 'guest')} ({names}). "
        "Overload is counted without them, so there may have been more. Audits do not move a "
        "guest that has no sample, and count it as fully busy on a destination."
    ]


def _summary(run: Run, player: Player, recording: Recording) -> str:
    limit = thresholds_text((METRICS[name].label, most) for name, most in player.thresholds.items())
    over = run.untouched.overload
    samples, moves = counted(len(recording.rounds), "sample"), counted(run.move_count, "move")
    if not over and not run.move_count:
        return f"In {samples}, no host was seen over {limit}, and nothing would have moved."
    return (
        f"In {samples}, a host was over {limit} {counted(over, 'time')}. "
        f"With {moves}, it would have been {counted(run.balanced.overload, 'time')}."
    )
