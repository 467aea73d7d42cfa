"""Find the lowest threshold that keeps to a budget of moves, by replaying several."""

import math
import shlex
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.formats.scope_file import watcher_scope
from trimtab.model.replay import Recommendation, Replay, Trial
from trimtab.model.scope import Scope
from trimtab.replay.replay import Played, Replayer
from trimtab.replay.setup import BALANCE, STABILIZATION, Setup
from trimtab.search.goals.threshold import NEAR
from trimtab.strategies.balance.capacity import ADVICE
from trimtab.strategies.parameters import parse_parameters
from trimtab.text import counted, duration

_DAY = 86400
_WHOLE_DAY = 0.99  # In days. A day of history may lack a sample or two.
_TEMPLATE = "trimtab-balance"


def check_recommendable(setup: Setup, parameters: Sequence[Mapping[str, Any]]) -> None:
    """Raises InputError."""
    if setup.strategy not in (BALANCE, STABILIZATION):
        raise InputError(
            f"--recommend picks a threshold of {BALANCE} or {STABILIZATION}, "
            f"and {setup.strategy} has none"
        )
    if setup.strategy == BALANCE and any("threshold" in each for each in parameters):
        raise InputError("--recommend picks the threshold, so give no -p threshold")
    if setup.strategy == STABILIZATION and "thresholds" in parameters[0]:
        raise InputError("--recommend picks the thresholds, so give no -p thresholds")


def recommend(replayer: Replayer, parameters: Mapping[str, Any], moves_a_day: int) -> Replay:
    """The replay at the recommended threshold, or at the highest one if none can be recommended.

    The search is a bisection: above the cloud's mean load, a lower threshold takes more moves.
    """
    search = _Search(replayer, parameters, moves_a_day)
    lowest, highest = search.bounds()
    best = search.trial(highest, to_the_end=True)
    assert best is not None
    fits = best.run.move_count <= search.most_moves and lowest <= highest
    too_low, chosen = lowest - 1, highest
    while fits and chosen - too_low > 1:
        middle = (too_low + chosen + 1) // 2
        # Where no host can take a guest, a threshold costs nothing and helps nobody.
        if (played := search.trial(middle)) and (played.run.move_count or not best.run.move_count):
            best, chosen = played, middle
        else:
            too_low = middle
    why = None
    if not fits:
        why = ADVICE if lowest > highest else f"Even {search.setting(highest)} takes more."
    elif lowest < highest and all(each.moves_a_day == 0 for each in search.trials):
        # The budget was never tested, so the lowest threshold only seems to fit.
        why = "No guest moved at any threshold, so this history does not show what one costs. " + (
            "Give a threshold to `trimtab plan` to see why guests stay."
            if replayer.has_open_window
            else "Replay a time that includes one of the [automation] windows."
        )
    if why:
        found = Recommendation(
            summary=f"No threshold is recommended for {counted(moves_a_day, 'move')} a day. {why}",
            moves_a_day=moves_a_day,
        )
    else:
        given = search.with_threshold(chosen)
        found = Recommendation(
            summary=search.summary(best, chosen, is_lowest=chosen == lowest),
            moves_a_day=moves_a_day,
            parameters=given,
            commands=_commands(replayer, given),
        )
    trials = sorted(search.trials, key=lambda each: each.threshold)
    replay = replayer.result([best])
    return replace(
        replay,
        recommendation=replace(found, trials=trials),
        warnings=[*replay.warnings, *search.warnings()],
    )


class _Search:
    """Thresholds are whole points: of load, or of the standard deviation for stabilization."""

    def __init__(self, replayer: Replayer, parameters: Mapping[str, Any], moves_a_day: int) -> None:
        self._replayer, self._budget, setup = replayer, moves_a_day, replayer.setup
        self._is_balance = setup.strategy == BALANCE
        given = parse_parameters(setup.kind.parameters_type, parameters, setup.strategy)
        values = msgspec.json.decode(msgspec.json.encode(given))
        self._given = {name: values[name] for name in parameters}  # As JSON, and no longer text.
        self._days = len(replayer.recording.rounds) * replayer.recording.spacing / _DAY
        self.most_moves = math.floor(moves_a_day * self._days + 1e-9)
        self._metrics = list(getattr(given, "chosen", ()))
        self.trials: list[Trial] = []

    def bounds(self) -> tuple[int, int]:
        """The lowest threshold worth trying, and one that an untouched cloud never passes."""
        loads = [self._replayer.untouched(metric) for metric in self._metrics]
        if not all(len(sizes) for _, sizes in loads):
            raise InputError("--recommend: no host in service and in the scope has that metric")
        if not self._is_balance:
            spread = max(percents.std(axis=1).max() for percents, _ in loads)
            return 1, min(max(math.ceil(spread), 1), 100)
        percents, sizes = loads[0]
        usual_mean = np.percentile(percents @ sizes / sizes.sum(), 95)
        lowest = math.floor(usual_mean / NEAR) + 1
        return lowest, min(max(math.ceil(percents.max()), lowest), 100)

    def with_threshold(self, points: int) -> dict[str, Any]:
        if not self._is_balance:
            return self._given | {"thresholds": dict.fromkeys(self._metrics, points / 100)}
        if several := self._given.get("thresholds"):
            rest = {name: value for name, value in self._given.items() if name != "metrics"}
            return rest | {"thresholds": several | {self._metrics[0]: points}}
        return self._given | {"threshold": points}

    def setting(self, points: int) -> str:
        given = self.with_threshold(points)
        name = "thresholds" if given.get("thresholds") else "threshold"
        return _parameter(name, given[name])

    def trial(self, points: int, *, to_the_end: bool = False) -> Played | None:
        """None if it passes the budget, at which point the run stops."""
        most = math.inf if to_the_end else self.most_moves
        played = self._replayer.play(self.with_threshold(points), most)
        daily = round(played.run.move_count / self._days, 2) if played else None
        self.trials.append(Trial(self._threshold(points), daily))
        return played

    def _threshold(self, points: int) -> float:
        return points if self._is_balance else points / 100

    def summary(self, played: Played, points: int, *, is_lowest: bool) -> str:
        run, moves = played.run, played.player.execution.moves
        sentences = [
            f"For a budget of {counted(self._budget, 'move')} a day, use {self.setting(points)}."
        ]
        daily = f"That takes {run.move_count / self._days:.1f} moves a day"
        if moves and self._days < _WHOLE_DAY:
            seen = f"{counted(run.move_count, 'move')} in {duration(self._days * _DAY)}"
            sentences.append(f"{daily}, at the rate of {seen}.")
        elif moves:
            times = [move.at for move in moves]
            busiest = max(bisect_left(times, at + timedelta(1)) - n for n, at in enumerate(times))
            sentences.append(f"{daily} on average, and {busiest:,} in the busiest 24 hours.")
        else:
            sentences.append("With that, nothing would have moved.")
        if Trial(self._threshold(points - 1), 0) in self.trials:
            sentences.append("At the next lower threshold, no move was found.")
        elif not is_lowest:
            sentences.append("The next lower threshold takes too many.")
        elif self._is_balance:
            sentences.append("A lower threshold would be too near the hosts' mean load.")
        if moves and self._is_balance and (run.balanced.excess or 0) >= (run.untouched.excess or 0):
            sentences.append("Note that these moves would not have lowered the excess.")
        return " ".join(sentences)

    def warnings(self) -> list[str]:
        if self._days >= _WHOLE_DAY:
            return []
        return [
            f"The history has only {duration(self._days * _DAY)}, so the budget for it was "
            f"{counted(self.most_moves, 'move')}. Replay a week for a sound recommendation."
        ]


def _commands(replayer: Replayer, parameters: Mapping[str, Any]) -> list[str]:
    """For Watcher's client. Only a template can have a scope."""
    goal, strategy = replayer.setup.kind.goal, replayer.setup.strategy
    commands, target = [], ["-g", goal, "-s", strategy]
    if (scope := replayer.scope) and scope != Scope():
        template = ["audittemplate", "create", _TEMPLATE, goal, "--strategy", strategy]
        text = shlex.quote(msgspec.json.encode(watcher_scope(scope)).decode())
        commands.append(f"printf %s {text} | {_client(*template, '--scope', '/dev/stdin')}")
        target = ["-a", _TEMPLATE]
    seconds = math.ceil(max(replayer.interval or 0, replayer.recording.spacing))
    repeating = "-t", "CONTINUOUS", "-i", str(seconds), "--auto-trigger"
    pairs = (word for pair in parameters.items() for word in ("-p", _parameter(*pair)))
    return [*commands, _client("audit", "create", *target, *repeating, *pairs)]


def _client(*words: str) -> str:
    return shlex.join(["openstack", "optimize", *words])


def _parameter(name: str, value: Any) -> str:
    return f"{name}={value if isinstance(value, str) else msgspec.json.encode(value).decode()}"
