"""Audit at one sample after another, and follow the hosts' load as the plans are carried out."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from trimtab.audit.pipeline import Auditor
from trimtab.errors import MetricsError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.measures import MEASURED, METRICS, measure
from trimtab.load.profiles import show_hourly_loads
from trimtab.metrics.readings import Floats, Indexes
from trimtab.metrics.usage import without_remarks
from trimtab.model.plan import Plan
from trimtab.model.replay import HostHistory, Run
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import net_moves, snapshot_after
from trimtab.replay.execution import Execution
from trimtab.replay.recording import Recording, Round
from trimtab.replay.setup import BALANCE, CONSOLIDATING, STABILIZATION, Setup
from trimtab.search.budget import Budget
from trimtab.search.constraints import NOISE
from trimtab.search.goals.threshold import NEAR
from trimtab.text import Progress, counted

_NO_SIZE = 1e-9  # What stands for the size of a host that has none in a metric.


def at_rest(snapshot: Snapshot) -> Snapshot:
    """Its migrations, cooldowns and profiles are of the time when it was taken."""
    guests = [
        replace(guest, last_moved_at=None, earlier_moves=(), profiles=())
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
        setup: Setup,
    ) -> None:
        limited, self._setup, self._snapshot = setup.limited(parameters), setup, snapshot
        self._new_auditor = partial(
            Auditor,
            strategy=setup.strategy,
            parameters=limited,
            scope=scope,
            added_filters=added_filters,
        )
        self.auditor = self._new_auditor(snapshot)
        self.execution = Execution(setup)
        self.thresholds = setup.thresholds(self.auditor.parameters)
        self.metric, self.threshold = next(iter(self.thresholds.items()))
        chosen = self.auditor.selection.hosts
        self.counted = np.array(
            [host.in_service and host.name in chosen for host in snapshot.hosts]
        )
        self.overloaded: Counter[str] = Counter()  # Audits whose plan had an alert for the host.
        self._allocated = {
            name: measure(self.auditor.table, name) for name in METRICS if name not in MEASURED
        }
        self._at_first = self.auditor.table.host.copy()
        self._actions_seen = self._beyond_help = 0

    def play(
        self,
        recording: Recording,
        interval: float | None,
        progress: Progress,
        most_moves: float = math.inf,
    ) -> Run | None:
        """None as soon as it has made more than `most_moves`."""
        execution, moves, audited_at = self.execution, self.execution.moves, -math.inf
        balanced, untouched, moves_by_sample, in_use = [], [], [], []
        for number, sample in enumerate(recording.rounds, 1):
            progress(
                f"{self.threshold:g}%: sample {number:,} of {len(recording.rounds):,}, "
                f"{counted(len(moves), 'move')}"
            )
            now, before = datetime.fromtimestamp(sample.end, UTC), len(moves)
            self._advance(now)
            loads = [self._loads(recording, metric, sample) for metric in self.thresholds]
            untouched.append(self._percents(loads, self._at_first))
            balanced.append(self._percents(loads, self.auditor.table.host))
            in_use.append(self._hosts_in_use(self.auditor.table.host))
            if sample.end - audited_at >= (interval or 0) and execution.may_start(now):
                audited_at = sample.end
                if plan := self._audit(recording, sample):
                    if self._setup.strategy == BALANCE:
                        self._note_helpless(plan, balanced[-1])
                    self._note_overloaded(plan)
                    execution.start(plan, self.auditor, now)
            if len(moves) > most_moves:
                return None
            moves_by_sample.append(len(moves) - before)
        return Run(
            threshold=self.threshold,
            balanced=self._history(balanced, in_use),
            untouched=self._history(untouched, in_use[:1] * len(in_use)),
            beyond_help=self._beyond_help,
            near_capacity=self._near_capacity(balanced, loads),
            move_count=len(moves),
            moves_by_sample=moves_by_sample,
            ram_copied_mb=execution.ram_copied_mb,
            moved_again=execution.moved_again,
            other_thresholds=dict(list(self.thresholds.items())[1:]),
        )

    def untouched(self, recording: Recording, metric: str) -> tuple[Floats, Floats]:
        """With no move: the percentages by sample and counted host, and those hosts' sizes."""
        loads = (self._loads(recording, metric, sample) for sample in recording.rounds)
        percents = np.array([self._percents([each], self._at_first)[0] for each in loads])
        sizes = self._loads(recording, metric, recording.rounds[0]).sizes
        chosen = self.counted & (sizes > _NO_SIZE)
        return percents[:, chosen], sizes[chosen]

    def _hosts_in_use(self, hosts: Indexes) -> int:
        return int(np.count_nonzero(np.bincount(hosts, minlength=len(self.counted))[self.counted]))

    def _audit(self, recording: Recording, sample: Round) -> Plan | None:
        table = self.auditor.table
        table.remeasure(recording.seen_at(sample.end, table.host))
        for metric, loads in recording.profiles_at(sample.end).items():
            show_hourly_loads(table, metric, loads)
        with suppress(MetricsError):  # No guest in the scope has a sample now.
            return self.auditor.audit(Budget(advises=False))[0]
        return None

    def _advance(self, now: datetime) -> None:
        """An auditor takes the hosts' states as fixed, so a change of any needs a new one."""
        execution = self.execution
        self.auditor.advance(now, execution.arrivals(now))
        if len(execution.actions) > self._actions_seen and execution.may_start(now):
            self._actions_seen = len(execution.actions)
            done = Plan(moves=[*execution.moves], actions=execution.actions)
            hosts = snapshot_after(self._snapshot, done).hosts
            self.auditor = self._new_auditor(replace(self.auditor.cluster.snapshot, hosts=hosts))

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
            return _Loads(load.low, load.overhead, np.maximum(load.size, _NO_SIZE))
        reading = MEASURED[metric].reading
        series, amounts = recording.series[reading], np.nan_to_num(recording.loads(reading, sample))
        return _Loads(amounts, series.host_overheads, series.host_sizes)

    def _percents(self, loads: list[_Loads], hosts: Indexes) -> Floats:
        """A row for each metric, and a column for each host."""
        rows = [
            (np.bincount(hosts, e.amounts, len(e.sizes)) + e.overheads) / e.sizes for e in loads
        ]
        return np.where([self.counted & (e.sizes > _NO_SIZE) for e in loads], rows, 0.0)

    def _is_hot(self, percents: Floats) -> Mask:
        limits = np.array(list(self.thresholds.values()))
        return np.asarray((limits + NOISE < percents.T).any(axis=1))

    def _near_capacity(self, percents: list[Floats], loads: list[_Loads]) -> int:
        """The samples with a hot host at which the mean of the hosts is near a threshold."""
        sizes = np.array([each.sizes * self.counted for each in loads])
        most = NEAR * np.array(list(self.thresholds.values())) * sizes.sum(axis=1)
        near = (each for each in percents if ((each * sizes).sum(axis=1) > most).any())
        return sum(bool(self._is_hot(each).any()) for each in near)

    def _history(self, percents: list[Floats], in_use: list[int]) -> HostHistory:
        hot = [int(self._is_hot(each).sum()) for each in percents]
        first, *others = np.round([each.max(axis=1) for each in percents], 2).T.tolist()
        limits = np.array(list(self.thresholds.values()))[:, None]
        excess = sum(np.maximum(each - limits, 0).sum() for each in percents)
        is_spread = self._setup.strategy == STABILIZATION and self.counted.any()
        spreads = [each[0, self.counted].std() for each in percents] if is_spread else []
        return HostHistory(
            hosts_in_use=in_use if self._setup.kind.goal == CONSOLIDATING else [],
            deviation=np.round(spreads, 2).tolist(),
            overload=sum(hot),
            excess=round(float(excess), 2),
            hot_hosts=hot,
            hottest=first,
            other_hottest=dict(zip(list(self.thresholds)[1:], others, strict=True)),
        )
