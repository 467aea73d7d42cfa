"""Check that a move leaves its destination under the limits of load that its plan was made with."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from msgspec.structs import asdict, replace

from trimtab.applier.aim import CONSOLIDATIONS
from trimtab.applier.context import Context
from trimtab.applier.outcomes import SUCCESSES, Outcome, Wait
from trimtab.cloud.watchdog import within
from trimtab.errors import CloudError, InputError, TrimtabError
from trimtab.model.actions import Migrate
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Instance, Snapshot, Usage
from trimtab.planner.tasks import Task
from trimtab.search import loads
from trimtab.search.census import Census
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.catalogue import strategy_named
from trimtab.strategies.parameters import parse_parameters
from trimtab.text import counted

Measure = Callable[[Snapshot, MetricsWanted], Snapshot]
"""Gives a snapshot's guests their usage. Raises TrimtabError."""

SAMPLE_LASTS = 60.0  # Seconds, as are the next two.
LONGEST_QUERY = 25.0
PAUSE_AFTER_FAILURE = 300.0
_ROUNDING = 1e-3  # Points. A plan's loads have four decimals.
_LOADS: dict[str, Callable[[Census], loads.Load]] = {
    "instance_cpu_usage": loads.measured_cpu,
    "instance_ram_usage": loads.measured_ram,
    "allocated_vcpus": loads.allocated_vcpus,
    "allocated_ram": loads.allocated_ram,
    "peak_cpu": partial(loads.measured_cpu, peaks=True),
    "peak_ram": partial(loads.measured_ram, peaks=True),
}
_OTHER = {
    "instance_cpu_usage": "instance_ram_usage",
    "instance_ram_usage": "instance_cpu_usage",
    "allocated_vcpus": "allocated_ram",
    "allocated_ram": "allocated_vcpus",
}
_USAGE_FIELDS = {"cpu": "cpu_percent", "ram": "ram_mb"}
_LIMITED = ("workload_balance", "workload_stabilization", *CONSOLIDATIONS)


class _Limit(NamedTuple):
    metric: str
    parameter: str
    percent: float
    counts_unknown: bool  # A guest with no sample counts as fully busy.


class LoadCheck:
    """It passes every move of a plan that was made with no such limit."""

    def __init__(self, context: Context, plan: Plan, measure: Measure) -> None:
        self._context, self._plan, self._measure = context, plan, measure
        self.notes: list[str] = []
        self._usage: dict[str, tuple[float, Usage]] = {}  # By guest, with when it was read.
        self._retry_at = float("-inf")
        self._planned = {load.host: load.after for load in plan.loads}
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
        if all(guest.id in self._usage for guest in reading.instances):
            return
        try:
            query = partial(self._measure, reading, self._wanted)
            guests = within(LONGEST_QUERY, "the source of metrics", query).instances
        except TrimtabError as error:
            self._usage, self._retry_at = {}, self._context.now() + PAUSE_AFTER_FAILURE
            self._go_on_unchecked(str(error))
            return
        # A stopped guest has a load of zero even with no source.
        running = [guest.usage for guest in guests if guest.state != "stopped"]
        fields = [_USAGE_FIELDS[need] for need in self._wanted.needs or _USAGE_FIELDS]
        if running and all(getattr(each, name) is None for each in running for name in fields):
            self._go_on_unchecked("no metrics are in reach")
        else:
            self._usage |= {guest.id: (now, guest.usage) for guest in guests}

    def judge(self, cluster: Cluster, guest: Instance, destination: str) -> Outcome | Wait | None:
        """None if the host stays under the limits, or if the load could not be measured."""
        if not self._limits or (self._wanted and guest.id not in self._usage):
            return None
        host = cluster.host_named[destination]
        staying = [
            other
            for other in host.guests.values()
            if other.id not in cluster.in_flight
            or cluster.in_flight[other.id].destination == destination
        ]
        if reason := next(self._excesses(cluster, host, [*staying, guest]), None):
            return Outcome("skipped", f"{destination} would be too busy: {reason}")
        if reason := next(self._excesses(cluster, host, [*host.guests.values(), guest]), None):
            return Wait(f"until a guest has left it, {destination} would be too busy: {reason}")
        return None

    def still_hot(self, tasks: list[Task], outcomes: dict[str, Outcome]) -> list[str]:
        """Notes on the hosts that balancing did not relieve, because a move was not made."""
        missed = {
            task.inputs.source_node
            for task in tasks
            if isinstance(task.inputs, Migrate) and outcomes[task.id].status not in SUCCESSES
        }
        if not (missed and self._limits and self._limits[0].parameter == "threshold"):
            return []
        notes, limit = [], self._limits[0]
        with suppress(CloudError):  # The outcomes already say that moves were missed.
            reading = self._context.cloud.part([], sorted(missed))
            self.measure(reading)
            cluster = Cluster(reading)
            for host in cluster.hosts:
                load = _LOADS[limit.metric](self._census(cluster, host, host.guests.values()))
                if (percent := _percent(load.low.sum(), load)) > limit.percent + _ROUNDING:
                    notes.append(
                        f"{host.name} is still hot: {percent:.1f}% {load.label}, "
                        f"and threshold is {limit.percent:g}."
                    )
        return notes

    def _excesses(self, cluster: Cluster, host: HostState, guests: list[Instance]) -> Iterator[str]:
        """The last guest is the one that would arrive."""
        census = self._census(cluster, host, guests)
        for limit in self._limits:
            load, most = _LOADS[limit.metric](census), limit.percent
            if limit.parameter == "ceiling" and limit.metric == self._plan.metric:
                most = max(most, self._planned.get(host.name, 0.0))  # It may rise to the mean.
            amounts = load.high if limit.counts_unknown else load.low
            if amounts[-1] > 0 and (percent := _percent(amounts.sum(), load)) > most + _ROUNDING:
                reason = f"{percent:.1f}% {load.label}, and {limit.parameter} is {limit.percent:g}"
                if limit.counts_unknown and (unknown := int(load.unknown.sum())):
                    reason += f", counting {counted(unknown, 'guest')} with no sample as fully busy"
                yield reason

    def _census(self, cluster: Cluster, host: HostState, guests: Iterable[Instance]) -> Census:
        """Of a cloud that has only this host, with these guests on it."""
        instances = [
            replace(guest, host=host.name, usage=self._usage.get(guest.id, (0, Usage()))[1])
            for guest in guests
        ]
        alone = replace(cluster.snapshot, hosts=[host.record], instances=instances, migrations=[])
        return Census(Cluster(alone))

    def _read_parameters(self, name: str) -> None:
        kind = strategy_named(name)
        try:
            given = parse_parameters(kind.parameters_type, self._plan.parameters, name)
        except InputError as error:
            raise InputError(f"the plan's parameters: {error}") from None
        self._wanted = kind.metrics_wanted(given)
        needs, values = self._wanted.needs if self._wanted else (), asdict(given)
        if name == "workload_balance":
            named = [
                (values["metrics"], "threshold"),
                (_OTHER[values["metrics"]], "other_threshold"),
            ]
        elif name in CONSOLIDATIONS:
            named = [("peak_cpu", "ceiling"), ("peak_ram", "ceiling")]
        else:
            named = [("instance_cpu_usage", "ceiling"), ("instance_ram_usage", "ceiling")]
        self._limits = [
            _Limit(metric, parameter, values[parameter], any(need in metric for need in needs))
            for metric, parameter in named
            if values[parameter] is not None
        ]
        if self._wanted:
            self._wanted = self._wanted._replace(sustained=0)

    def _go_on_unchecked(self, why: str) -> None:
        if not self.notes:
            self.notes.append(
                f"Moves go on with no check of their destination's load: {why.rstrip('.')}."
            )
            self._context.tell("progress", None, self.notes[0])


def _percent(total: float, load: loads.Load) -> float:
    return float(total / max(load.size[0], 1e-9))
