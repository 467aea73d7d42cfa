"""Check that a move leaves its destination under the limits of load that its plan was made with."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from itertools import product
from typing import NamedTuple

from msgspec.structs import asdict, replace

from trimtab.applier.context import Context
from trimtab.applier.outcomes import SUCCESSES, Outcome, Wait
from trimtab.applier.verification.aim import CONSOLIDATIONS
from trimtab.cloud.client.watchdog import within
from trimtab.errors import CloudError, InputError, MetricsError, TrimtabError
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import CPU, MEASURED, RAM, Load, measure, measured_with, metrics_of
from trimtab.load.thresholds import stated_loads, thresholds_of
from trimtab.model.actions import Migrate
from trimtab.model.cluster import Cluster
from trimtab.model.custom_metrics import is_custom
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan
from trimtab.model.snapshot import HostUsage, Instance, Snapshot, Usage
from trimtab.planner.tasks import Task
from trimtab.strategies.balance.parameters import BalanceParameters
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.noisy.parameters import NoisyParameters
from trimtab.strategies.parameters import parse_parameters
from trimtab.text import counted

Measure = Callable[[Snapshot, MetricsWanted], Snapshot]
"""Gives a snapshot's guests their usage. Raises TrimtabError."""

SAMPLE_LASTS = 60.0  # Seconds, as are the next two.
LONGEST_QUERY = 25.0
PAUSE_AFTER_FAILURE = 300.0
_ROUNDING = 1e-3  # Points. A plan's loads have four decimals.
_UNCHECKED = "Moves go on with no check of their destination's load"
_LIMITED = (
    "workload_balance",
    "workload_stabilization",
    "defragment",
    "noisy_neighbor",
    *CONSOLIDATIONS,
)


class _Limit(NamedTuple):
    metric: str
    parameter: str
    percent: float
    counts_unknown: bool  # A guest with no sample counts as fully busy.
    peaks: bool


class LoadCheck:
    """The check of a destination's measured load against the limits of the plan.

    A plan that was made with no such limit passes it on every move.
    """

    def __init__(self, context: Context, plan: Plan, tasks: list[Task], read_load: Measure) -> None:
        self._pending = {t.id: t.inputs for t in tasks if isinstance(t.inputs, Migrate)}
        self._context, self._plan, self._measure = context, plan, read_load
        self.notes: list[str] = []
        self._usage: dict[str, tuple[float, Usage]] = {}  # By guest, with when it was read.
        self._host_usage: dict[str, HostUsage | None] = {}  # From before the host's first move.
        self._retry_at = float("-inf")
        self._planned = {
            (metric, load.host): load.after
            for metric in thresholds_of(plan)
            for load in stated_loads(plan, metric)
        }
        self._limits: list[_Limit] = []
        self._wanted: MetricsWanted | None = None
        if {"threshold", "ceiling"} & plan.parameters.keys() and plan.strategy in _LIMITED:
            self._read_parameters(plan.strategy or "")

    def measure(self, reading: Snapshot) -> None:
        """Get the usage of these guests, unless it is fresh. A failure is only noted."""
        now = self._context.now()
        if not (self._limits and self._wanted) or now < self._retry_at:
            return
        self._usage = {k: v for k, v in self._usage.items() if now - v[0] < SAMPLE_LASTS}
        whole = {h.name for h in reading.hosts if h.memory_mb and self._plan.counts_overhead}
        unread = whole.difference(self._host_usage)
        if not unread and all(guest.id in self._usage for guest in reading.instances):
            return
        try:
            query = partial(self._measure, reading, self._wanted)
            answer = within(LONGEST_QUERY, "the source of metrics", query)
        except TrimtabError as error:
            self._usage, self._retry_at = {}, self._context.now() + PAUSE_AFTER_FAILURE
            self._go_on_unchecked(str(error))
            return
        # A later reading could take a copy, or a guest that has just left, for overhead.
        self._host_usage |= {host.name: host.usage for host in answer.hosts if host.name in unread}
        for note in _staleness(answer):
            self._note(note)
        # A stopped guest has a load of zero even with no source.
        needs, guests = self._wanted.needs, answer.instances
        running = [guest.usage for guest in guests if guest.state != "stopped"]
        fields = [MEASURED[metric].field for metric in metrics_of(needs) or MEASURED]
        if running and all(each.figure(name) is None for each in running for name in fields):
            self._go_on_unchecked("no metrics are in reach")
        else:
            self._usage |= {guest.id: (now, guest.usage) for guest in guests}

    def try_source(self, name: str) -> list[str]:
        """Measure the hosts of all moves, and return warnings. Raises InputError and CloudError."""
        if not (self._limits and self._wanted and self._pending):
            return [f"{name} was not read: this plan needs no measured load."]
        ends = ((move.source_node, move.destination_node) for move in self._pending.values())
        reading = self._context.cloud.part([], sorted({h for pair in ends for h in pair if h}))
        try:
            return _staleness(self._measure(reading, self._wanted))
        except MetricsError as error:
            raise InputError(str(error)) from None

    def note_end(self, ident: str) -> None:
        self._pending.pop(ident, None)

    def hosts_ahead(self, guest_id: str) -> set[str]:
        """The hosts that `judge` must see: all to which the plan will still move the guest."""
        moves = self._pending.values() if self._limits else ()
        return {
            m.destination_node for m in moves if m.resource_id == guest_id and m.destination_node
        }

    def judge(self, cluster: Cluster, task: Task, destination: str) -> Outcome | Wait | None:
        """None if the guest's last host ends under the limits, or if nothing could be measured.

        In a swap, or on a temporary stop, a host may pass them until the plan's next move.
        """
        assert isinstance(task.inputs, Migrate)
        guest = cluster.instances[task.inputs.resource_id]
        if not self._limits or (self._wanted and guest.id not in self._usage):
            return None
        host, ends = cluster.host_named[destination], self._last_hosts()
        last = cluster.host_named.get(ends.get(guest.id, destination), host)
        if reason := self._too_busy(cluster, last, guest, ends):
            return Outcome("skipped", reason)
        present = _with(host.guests.values(), guest)
        if not (excess := next(self._excesses(cluster, host, present), None)):
            return None
        if leaving := [each for each in present if _is_leaving(cluster, each, host)]:
            reason = (
                f"until {leaving[0].label} has left it, {host.name} would be too busy: {excess}"
            )
            return Wait(reason)
        ram = measure(self._table(cluster, host, present), RAM)
        if (percent := _percent(ram.low.sum(), ram)) > 100:
            reason = f"{host.name} would be at {percent:.1f}% RAM until the plan's next move"
            return Outcome("skipped", reason)
        if last is host:  # It relies on other guests leaving, so they must have somewhere to go.
            for other in present[:-1]:
                there = cluster.host_named.get(ends.get(other.id, ""))
                if (
                    there
                    and there.record.vcpus
                    and (reason := self._too_busy(cluster, there, other, ends))
                ):
                    return Outcome(
                        "skipped", f"{other.label} must then leave {host.name}, but {reason}"
                    )
        return None

    def half_done(self, tasks: list[Task], outcomes: dict[str, Outcome]) -> list[str]:
        """Sentences on each host that took a guest, and kept the one that was to leave next."""
        arrived: dict[str | None, Migrate] = {}
        found = []
        for task in tasks if self._limits else ():
            if not isinstance(move := task.inputs, Migrate):
                continue
            if outcomes[task.id].status in SUCCESSES:
                arrived[move.destination_node] = move
            elif came := arrived.get(move.source_node):
                found.append(
                    f"{move.source_node} is busier than planned: it took "
                    f"{came.resource_name or came.resource_id}, but the next move "
                    f"did not succeed ({move})."
                )
        return found

    def _last_hosts(self) -> dict[str, str]:
        """Where the moves that have not ended will leave each guest."""
        return {
            m.resource_id: m.destination_node for m in self._pending.values() if m.destination_node
        }

    def _too_busy(
        self, cluster: Cluster, host: HostState, guest: Instance, ends: dict[str, str]
    ) -> str | None:
        """Why the host cannot keep the guest, once the guests that are to leave it have left."""
        staying = [
            other
            for other in host.guests.values()
            if not _is_leaving(cluster, other, host)
            if ends.get(other.id, host.name) == host.name or not _can_move(other)
        ]
        excess = next(self._excesses(cluster, host, _with(staying, guest)), None)
        return f"{host.name} would be too busy: {excess}" if excess else None

    def still_hot(self, tasks: list[Task], outcomes: dict[str, Outcome]) -> list[str]:
        """Notes on the hosts that balancing did not relieve, because a move was not made."""
        missed = {
            task.inputs.source_node
            for task in tasks
            if isinstance(task.inputs, Migrate) and outcomes[task.id].status not in SUCCESSES
        }
        thresholds = [each for each in self._limits if each.parameter.startswith("threshold")]
        if not (missed and thresholds):
            return []
        notes = []
        with suppress(CloudError):  # The outcomes already say that moves were missed.
            reading = self._context.cloud.part([], sorted(missed))
            self.measure(reading)
            cluster = Cluster(reading)
            for host, limit in product(cluster.hosts, thresholds):
                load = measure(self._table(cluster, host, host.guests.values()), limit.metric)
                percent = _percent(load.low.sum(), load) if load.size[0] else 0.0
                if percent > limit.percent + _ROUNDING:
                    notes.append(
                        f"{host.name} is still hot: {percent:.1f}% {load.label}, "
                        f"and {limit.parameter} is {limit.percent:g}."
                    )
        return notes

    def _excesses(self, cluster: Cluster, host: HostState, guests: list[Instance]) -> Iterator[str]:
        """Describe each limit that the host would pass. The last guest is the one that arrives."""
        table = self._table(cluster, host, guests)
        for limit in self._limits:
            load, most = measure(table, limit.metric, peaks=limit.peaks), limit.percent
            if is_custom(limit.metric) and not load.size[0]:
                self._note(f"{host.name} has no capacity for {limit.metric}, so that is unchecked.")
                continue
            if limit.parameter == "ceiling":  # A metric that is evened out may rise to its mean.
                most = max(most, self._planned.get((limit.metric, host.name), 0.0))
            amounts = load.high if limit.counts_unknown else load.low
            if amounts[-1] > 0 and (percent := _percent(amounts.sum(), load)) > most + _ROUNDING:
                reason = f"{percent:.1f}% {load.label}, and {limit.parameter} is {limit.percent:g}"
                if limit.counts_unknown and (unknown := int(load.unknown.sum())):
                    reason += f", counting {counted(unknown, 'guest')} with no sample as fully busy"
                yield reason

    def _table(self, cluster: Cluster, host: HostState, guests: Iterable[Instance]) -> GuestTable:
        """The guest table of a cloud that has only this host, with these guests on it."""
        instances = [
            replace(guest, host=host.name, usage=self._usage.get(guest.id, (0, Usage()))[1])
            for guest in guests
        ]
        record = replace(host.record, usage=self._host_usage.get(host.name))
        alone = replace(cluster.snapshot, hosts=[record], instances=instances, migrations=[])
        return GuestTable(Cluster(alone))

    def _read_parameters(self, name: str) -> None:
        kind = strategy_named(name)
        try:
            given = parse_parameters(kind.parameters_type, self._plan.parameters, name)
        except InputError as error:
            raise InputError(f"the plan's parameters: {error}") from None
        self._wanted = kind.metrics_wanted(given)
        named: list[tuple[str, str, float | None]]
        if isinstance(given, BalanceParameters):
            named = [
                (m, given.name_of(m), most) for m, most in (given.chosen | given.others).items()
            ]
        elif isinstance(given, NoisyParameters):
            named = [(CPU, "ceiling", given.ceiling), (RAM, "ram_ceiling", given.ram_ceiling)]
        else:
            metrics = measured_with(thresholds_of(self._plan))
            named = [(metric, "ceiling", asdict(given)["ceiling"]) for metric in metrics]
        needs, peaks = self._wanted.needs if self._wanted else (), name in CONSOLIDATIONS
        needed = metrics_of(needs)
        self._limits = [
            _Limit(metric, parameter, percent, metric in needed, peaks)
            for metric, parameter, percent in named
            if percent is not None
        ]
        if self._wanted:
            self._wanted = self._wanted._replace(sustained=0, profiles=False)

    def _go_on_unchecked(self, why: str) -> None:
        if not any(note.startswith(_UNCHECKED) for note in self.notes):
            self._note(f"{_UNCHECKED}: {why.rstrip('.')}.")

    def _note(self, note: str) -> None:
        if note not in self.notes:
            self.notes.append(note)
            self._context.tell("progress", None, note)


def _staleness(measured: Snapshot) -> list[str]:
    """The other warnings are left out: they take the hosts that were read for the whole cloud."""
    return [
        f"The destinations' present load is not checked: {warning.removeprefix('Metrics: ')}"
        for warning in measured.warnings
        if warning.startswith("Metrics: the newest sample")
    ]


def _percent(total: float, load: Load) -> float:
    return float((total + load.overhead[0]) / max(load.size[0], 1e-9))


def _with(guests: Iterable[Instance], last: Instance) -> list[Instance]:
    return [*(guest for guest in guests if guest.id != last.id), last]


def _is_leaving(cluster: Cluster, guest: Instance, host: HostState) -> bool:
    migration = cluster.in_flight.get(guest.id)
    return migration is not None and migration.destination != host.name


def _can_move(guest: Instance) -> bool:
    return not guest.locked and guest.state in ("active", "paused", "stopped")
