"""From a snapshot and a source of history to what a strategy would have done."""

import math
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from trimtab.load.measures import BY_READING
from trimtab.metrics.readings import Floats, Source
from trimtab.model.plan import Alert
from trimtab.model.replay import Replay, Run, ServiceLimits
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.replay import summary
from trimtab.replay.player import Player, at_rest
from trimtab.replay.recording import Recording
from trimtab.replay.setup import BALANCE, Setup
from trimtab.strategies.balance.parameters import DEFAULT_THRESHOLD
from trimtab.text import Progress, no_progress

_USUAL = Setup()


class Played(NamedTuple):
    """One run, with the player that made it."""

    player: Player
    run: Run


def replay_history(
    snapshot: Snapshot, source: Source, parameters: Sequence[Mapping[str, Any]], **options: Any
) -> Replay:
    """One run for each set of parameters. The `options` are those of `Replayer`."""
    return Replayer(snapshot, source, parameters[0], **options).compare(parameters)


class Replayer:
    """A history that is read once, and replayed with parameters that differ only in thresholds."""

    def __init__(
        self,
        snapshot: Snapshot,
        source: Source,
        parameters: Mapping[str, Any],
        *,
        setup: Setup = _USUAL,
        interval: float | None = None,
        end: float | None = None,
        span: float = math.inf,
        scope: Scope | None = None,
        added_filters: Sequence[str] = ("AllHostsFilter",),
        progress: Progress = no_progress,
    ) -> None:
        self.setup, self.interval, self.scope = setup, interval, scope
        self._snapshot, self._added, self._progress = at_rest(snapshot), added_filters, progress
        wanted = setup.metrics_wanted(parameters)
        self._idle = idle = self._player(parameters)  # A wrong scope fails early.
        self.recording = Recording(self._snapshot, source, wanted, end, span, progress)
        self._warnings = [*idle.auditor.caveats, *self.recording.warnings]
        for metric in wanted.needs:
            noun = f"{BY_READING[metric].label} sample" if len(wanted.needs) > 1 else "sample"
            self._warnings += summary.missing_samples(idle, self.recording, metric, noun)
        times = (datetime.fromtimestamp(each.end, UTC) for each in self.recording.rounds)
        self.has_open_window = not setup.automation or any(map(setup.automation.is_open, times))
        if not self.has_open_window:
            self._warnings.append("No window was open in the replayed time, so no audit ran.")

    def compare(self, parameters: Sequence[Mapping[str, Any]]) -> Replay:
        return self.result([played for each in parameters if (played := self.play(each))])

    def play(self, parameters: Mapping[str, Any], most_moves: float = math.inf) -> Played | None:
        """None as soon as it has made more than `most_moves`."""
        player = self._player(parameters)
        run = player.play(self.recording, self.interval, self._progress, most_moves)
        return Played(player, run) if run else None

    def untouched(self, metric: str) -> tuple[Floats, Floats]:
        """With no move: the percentages by sample and counted host, and those hosts' sizes."""
        return self._idle.untouched(self.recording, metric)

    def result(self, played: Sequence[Played]) -> Replay:
        first, runs, rules = played[0].player, [each.run for each in played], self.setup.automation
        down, recording = first.auditor.down, self.recording
        sentences = [
            *summary.goal_summary(runs[0], first),
            summary.overload_summary(runs[0], first, recording),
            *summary.lack_of_capacity(runs, len(recording.rounds)),
            *(notice.summary for notice in down),
            *summary.left_overloaded(first),
        ]
        is_default = self.setup.strategy == BALANCE and first.threshold == DEFAULT_THRESHOLD
        if len(runs) == 1 and is_default and not first.auditor.parameters["thresholds"]:
            sentences.append(f"The threshold of {first.threshold:g}% is the default.")
        return Replay(
            strategy=self.setup.strategy,
            summary=" ".join(sentences),
            cloud=self._snapshot.cloud,
            parameters=first.auditor.parameters,
            rules=first.auditor.rules,
            metric=first.metric,
            hosts=int(first.counted.sum()),
            interval=self.interval,
            automation=msgspec.convert(rules, ServiceLimits, from_attributes=True)
            if rules
            else None,
            timed_moves=self.setup.timed_moves,
            times=[datetime.fromtimestamp(each.end, UTC) for each in recording.rounds],
            runs=runs,
            alerts=[
                *(alert for notice in down for alert in notice.alerts),
                *(Alert(name, "overloaded") for name in first.overloaded),
            ],
            warnings=[*(notice.warning for notice in down), *self._warnings],
            moves=first.execution.moves,
        )

    def _player(self, parameters: Mapping[str, Any]) -> Player:
        return Player(self._snapshot, parameters, self.scope, self._added, self.setup)
