"""What a replay shows, and what it lacks, in sentences."""

from statistics import fmean

import numpy as np

from trimtab.load.measures import METRICS, STRAINED
from trimtab.load.thresholds import other_metrics, thresholds_text
from trimtab.metrics.readings import Metric
from trimtab.model.replay import Run
from trimtab.replay.player import Player
from trimtab.replay.recording import Recording
from trimtab.search.goals.threshold import OFTEN
from trimtab.strategies.balance.capacity import ADVICE
from trimtab.text import counted, listed


def lack_of_capacity(runs: list[Run], samples: int) -> list[str]:
    """It is said of the highest threshold for which it holds."""
    if not (full := [run for run in runs if run.near_capacity >= OFTEN * samples]):
        return []
    run = max(full, key=lambda each: each.threshold)
    which = "a threshold" if run.other_thresholds else f"the threshold of {run.threshold:g}%"
    return [
        f"In {counted(run.near_capacity, 'sample')}, the hosts' mean load was near or over "
        f"{which}. {ADVICE}"
    ]


def left_overloaded(player: Player) -> list[str]:
    if not player.overloaded:
        return []
    given = player.auditor.parameters
    other = " or ".join(METRICS[name].label for name in other_metrics(player.thresholds))
    hosts = (f"{name} ({counted(n, 'audit')})" for name, n in player.overloaded.most_common())
    if "other_threshold" not in given:
        return [f"Left over {STRAINED:g}% CPU or RAM: {listed(hosts)}."]
    return [f"Left over {given['other_threshold']:g}% {other} (other_threshold): {listed(hosts)}."]


def missing_samples(player: Player, recording: Recording, metric: Metric, noun: str) -> list[str]:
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


def overload_summary(run: Run, player: Player, recording: Recording) -> str:
    limit = thresholds_text((METRICS[name].label, most) for name, most in player.thresholds.items())
    over = run.untouched.overload
    moves = counted(run.move_count, "move")
    opening = f"The replay has {counted(len(recording.rounds), 'sample')} for each host."
    if not over and not run.move_count:
        return f"{opening} No host was seen over {limit}, and nothing would have moved."
    if not over and not run.balanced.overload:
        return f"{opening} No host was over {limit}, with {moves} or with none."
    return (
        f"{opening} Without trimtab, {counted(over, 'host sample was', 'host samples were')} over "
        f"{limit}. With trimtab's {moves}, {run.balanced.overload:,} would have been over."
    )


def goal_summary(run: Run, player: Player) -> list[str]:
    """For a strategy whose goal is not to avoid overload."""
    if in_use := run.balanced.hosts_in_use:
        return [
            f"The hosts in use would have gone from {in_use[0]:,} to {in_use[-1]:,}, "
            f"and been {fmean(in_use):.1f} on average."
        ]
    if deviation := run.balanced.deviation:
        return [
            f"The standard deviation of the hosts' {METRICS[player.metric].label} load would have "
            f"been {fmean(deviation):.1f} points on average, "
            f"and {fmean(run.untouched.deviation):.1f} with no move."
        ]
    return []
