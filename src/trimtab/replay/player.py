"""Audit at one sample after another, and make each plan's moves before the next."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import asdict, replace

from trimtab.audit.pipeline import Auditor
from trimtab.errors import MetricsError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.measures import MEASURED, measure
from trimtab.load.profiles import show_hourly_loads
from trimtab.load.thresholds import given_thresholds
from trimtab.metrics.readings import Floats, Indexes
from trimtab.metrics.usage import without_remarks
from trimtab.model.plan import Plan
from trimtab.model.replay import HostHistory, Run, TimedMove
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import net_moves
from trimtab.replay.recording import Recording, Round
from trimtab.search.budget import Budget
from trimtab.search.constraints import NOISE
from trimtab.strategies.balance.capacity import NEAR
from trimtab.text import Progress, counted

STRATEGY = "workload_balance"
_HOUR = timedelta(hours=1)
_A_MOVE_TAKES = timedelta(seconds=1)  # It ends after its audit, so its cooldown does too.


def at_rest(snapshot: Snapshot) -> Snapshot:
    """Its migrations, cooldowns and profiles are of the time when it was taken."""
    guests = [
        replace(guest, last_moved_at=None, profiles=())
        if guest.last_moved_at or guest.profiles
        else guest
        for guest in snapshot.instances
    ]
    return replace(
        snapshot, instances=guests, migrations=[], warnings=without_remarks(snapshot.warnings)
    )


class _Loads(NamedTuple):
    amounts: Floats  # For each guest.
    overheads: Floats  # For each host, as is the next.
    sizes: Floats


class Player:
    """Replays the history with one set of parameters."""

    def __init__(
        self,
        snapshot: Snapshot,
        parameters: Mapping[str, Any],
        scope: Scope | None,
        added_filters: Sequence[str],
    ) -> None:
        self.auditor = Auditor(snapshot, STRATEGY, parameters, scope, added_filters)
        self.moves: list[TimedMove] = []
        self.threshold: float = self.auditor.parameters["threshold"]
        self.thresholds = given_thresholds(self.auditor.parameters)
        chosen = self.auditor.selection.hosts
        self.counted = np.array(
            [host.in_service and host.name in chosen for host in snapshot.hosts]
        )
        self.overloaded: Counter[str] = Counter()  # Audits that left a host over other_threshold.
        self._row_of = {guest.id: row for row, guest in enumerate(snapshot.instances)}
        self._arrived: dict[int, Instance] = {}
        self._allocated = {
            name: measure(self.auditor.table, name)
            for name in self.thresholds
            if name not in MEASURED
        }
        self._ram_copied_mb = self._moved_again = self._beyond_help = 0

    def play(self, recording: Recording, interval: float | None, progress: Progress) -> Run:
        table = self.auditor.table
        at_first, audited_at = table.host.copy(), -math.inf
        balanced, untouched, moves_by_sample = [], [], []
        for number, sample in enumerate(recording.rounds, 1):
            progress(
                f"threshold {self.threshold:g}: sample {number:,} of {len(recording.rounds):,}, "
                f"{counted(len(self.moves), 'move')}"
            )
            now, before = datetime.fromtimestamp(sample.end, UTC), len(self.moves)
            self.auditor.advance(now, self._arrived)
            self._arrived = {}
            loads = [self._loads(recording, metric, sample) for metric in self.thresholds]
            untouched.append(self._percents(loads, at_first))
            balanced.append(self._percents(loads, table.host))
            if sample.end - audited_at >= (interval or 0):
                audited_at = sample.end
                if plan := self._audit(recording, sample):
                    self._note_helpless(plan, balanced[-1])
                    self._note_overloaded(plan)
                    self._carry_out(plan, now)
            moves_by_sample.append(len(self.moves) - before)
        return Run(
            threshold=self.threshold,
            balanced=self._history(balanced),
            untouched=self._history(untouched),
            beyond_help=self._beyond_help,
            near_capacity=self._near_capacity(balanced, loads),
            move_count=len(self.moves),
            moves_by_sample=moves_by_sample,
            ram_copied_mb=self._ram_copied_mb,
            moved_again=self._moved_again,
            other_thresholds=dict(list(self.thresholds.items())[1:]),
        )

    def _audit(self, recording: Recording, sample: Round) -> Plan | None:
        table = self.auditor.table
        table.remeasure(recording.seen_at(sample.end, table.host))
        for metric, loads in recording.profiles_at(sample.end).items():
            show_hourly_loads(table, metric, loads)
        with suppress(MetricsError):  # No guest in the scope has a sample now.
            return self.auditor.audit(Budget(advises=False))[0]
        return None

    def _carry_out(self, plan: Plan, now: datetime) -> None:
        cluster, offset = self.auditor.cluster, len(self.moves)
        first_step = (self.moves[-1].step or 0) + 1 if self.moves else 0
        # Ids are numbers within a plan, and must stay distinct within a replay.
        ids = {move.id: f"move-{number}" for number, move in enumerate(plan.moves, offset + 1)}
        for move in plan.moves:
            row = self._row_of[move.instance]
            guest = self._arrived.get(row) or cluster.instances[move.instance]  # If it is parked.
            self._ram_copied_mb += cluster.flavors[guest.flavor].ram_mb
            self._moved_again += bool(guest.last_moved_at and now - guest.last_moved_at < _HOUR)
            self._arrived[row] = replace(
                guest, host=move.destination, last_moved_at=now + _A_MOVE_TAKES
            )
            renumbered = replace(
                move,
                step=first_step + (move.step or 0),
                id=ids[move.id],
                parents=tuple(ids[parent] for parent in move.parents or ()),
            )
            self.moves.append(TimedMove(**asdict(renumbered), at=now))

    def _note_helpless(self, plan: Plan, percents: Floats) -> None:
        hosts = self.auditor.cluster.host_named
        sources = {move.source for move in net_moves(plan.moves)}
        stuck = [
            hosts[it.host].index for it in plan.unresolved if it.host and it.host not in sources
        ]
        self._beyond_help += int(self._is_hot(percents)[stuck].sum())

    def _note_overloaded(self, plan: Plan) -> None:
        hosts = self.auditor.cluster.host_named
        self.overloaded.update(a.host for a in plan.alerts if self.counted[hosts[a.host].index])

    def _loads(self, recording: Recording, metric: str, sample: Round) -> _Loads:
        if load := self._allocated.get(metric):
            return _Loads(load.low, load.overhead, np.maximum(load.size, 1e-9))
        reading = MEASURED[metric].reading
        series, amounts = recording.series[reading], np.nan_to_num(recording.loads(reading, sample))
        return _Loads(amounts, series.host_overheads, series.host_sizes)

    def _percents(self, loads: list[_Loads], hosts: Indexes) -> Floats:
        """A row for each metric, and a column for each host."""
        rows = [
            (np.bincount(hosts, e.amounts, len(e.sizes)) + e.overheads) / e.sizes for e in loads
        ]
        return np.where(self.counted, rows, 0.0)

    def _is_hot(self, percents: Floats) -> Mask:
        limits = np.array(list(self.thresholds.values()))
        return np.asarray((limits + NOISE < percents.T).any(axis=1))

    def _near_capacity(self, percents: list[Floats], loads: list[_Loads]) -> int:
        """The samples with a hot host at which the mean of the hosts is near a threshold."""
        sizes = np.array([each.sizes * self.counted for each in loads])
        most = NEAR * np.array(list(self.thresholds.values())) * sizes.sum(axis=1)
        near = (each for each in percents if ((each * sizes).sum(axis=1) > most).any())
        return sum(bool(self._is_hot(each).any()) for each in near)

    def _history(self, percents: list[Floats]) -> HostHistory:
        hot = [int(self._is_hot(each).sum()) for each in percents]
        first, *others = np.round([each.max(axis=1) for each in percents], 2).T.tolist()
        limits = np.array(list(self.thresholds.values()))[:, None]
        excess = sum(np.maximum(each - limits, 0).sum() for each in percents)
        return HostHistory(
            overload=sum(hot),
            excess=round(float(excess), 2),
            hot_hosts=hot,
            hottest=first,
            other_hottest=dict(zip(list(self.thresholds)[1:], others, strict=True)),
        )
