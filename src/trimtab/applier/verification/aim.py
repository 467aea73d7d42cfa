"""What a plan is for, in terms that can be read from the cloud.

It is derived from the strategy, the parameters and the actions, which every stored plan has.
"""

from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from trimtab.applier.journal import Unfinished
from trimtab.applier.outcomes import Outcome
from trimtab.errors import InputError
from trimtab.failover.evacuation_rules import STRATEGY as EVACUATION
from trimtab.model import msgspec_errors
from trimtab.model.actions import Evacuate, Migrate, PowerChange, ServiceState
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Plan
from trimtab.model.snapshot import Host
from trimtab.planner.tasks import Task
from trimtab.strategies.evacuate.host_maintenance import MaintenanceParameters

DRAIN = "host_maintenance"  # Also of each wave.
CONSOLIDATIONS = ("basic", "vm_workload_consolidation", "node_resource_consolidation")


@dataclass
class Aim:
    """What must be true of the cloud once a plan has run. An empty aim asks for nothing."""

    to_empty: list[str] = field(default_factory=list)
    stays_disabled: bool = False  # Those hosts must also take no new guest.
    leaves_stopped: bool = False  # Stopped guests stay on them on purpose.
    keeps_arrivals: bool = False  # So do those that the plan sends there, as in a chain of routes.
    to_enable: list[str] = field(default_factory=list)  # These must be enabled and up.
    must_be_up: list[str] = field(default_factory=list)  # Of earlier waves, whoever disabled them.
    waits_for: list[str] = field(default_factory=list)  # Nothing starts while one of these is down.
    to_release: dict[str, str | None] = field(default_factory=dict)  # Not disabled for this reason.
    destinations: dict[str, str] = field(default_factory=dict)  # Each moved guest's last host.
    must_arrive: bool = False  # Each guest must be on that host.
    # Guests, and the hosts that they must leave.
    to_repair: dict[str, str] = field(default_factory=dict)
    # Guests that a repair could not help, and their hosts. They too must break no rule.
    unrepaired: dict[str, str] = field(default_factory=dict)
    is_blocked: bool = False  # The plan found no remedy, and no reading can show that none is due.
    disabling: dict[str, ServiceState] = field(default_factory=dict)  # By the action's id.
    in_doubt: set[str] = field(default_factory=set)  # Those that an earlier run began to undo.
    enables_again: bool = False  # A host that it disables and cannot empty is enabled again.
    switched: dict[str, ServiceState] = field(default_factory=dict)  # Each host's last change.
    powered: dict[str, str] = field(default_factory=dict)  # Each host's last power state.
    evacuations: list[Evacuate] = field(default_factory=list)

    @property
    def guests(self) -> list[str]:
        """The guests that must be read to judge the aim."""
        moved = self.destinations if self.must_arrive else self.to_repair | self.unrepaired
        return [*moved, *(each.resource_id for each in self.evacuations)]

    @property
    def hosts(self) -> set[str]:
        """The hosts that must be read to judge the aim."""
        ends = (self.destinations[guest] for guest in self.to_repair)
        return {*self.listed_hosts, *self.powered, *ends, *self.unrepaired.values()}

    @property
    def listed_hosts(self) -> set[str]:
        """The hosts that a summary lists if they are disabled."""
        return {*self.to_empty, *self.to_release, *self.switched, *self.must_be_up}

    def may_enable(self, host: Host) -> bool:
        """Whether the plan disabled this host, or was to enable it. Its reason tells."""
        reason = host.disabled_reason or None
        if not (change := self.switched.get(host.name)):
            return host.name in self.to_release and self.to_release[host.name] == reason
        if change.state == "enabled" and change.disabled_reason is None:
            return True
        return (change.disabled_reason or None) == reason

    def maybe_disabled(self, outcomes: dict[str, Outcome]) -> dict[str, ServiceState]:
        """By id, the actions that have or may have disabled a host."""
        return {
            ident: change
            for ident, change in self.disabling.items()
            if ident in self.in_doubt
            or (ident in outcomes and outcomes[ident].status not in ("skipped", "not_started"))
        }

    def to_enable_again(
        self, cluster: Cluster, outcomes: dict[str, Outcome]
    ) -> dict[str, ServiceState]:
        """What undoes each action that disabled a host in vain. Another's reason is respected."""
        return {
            ident: replace(change, state="enabled")
            for ident, change in self.maybe_disabled(outcomes).items()
            if self.enables_again and (host := cluster.host_named.get(change.host))
            if host.guests and (host.record.status, host.record.state) == ("disabled", "up")
            if (host.record.disabled_reason or None) == change.disabled_reason
        }

    def has_loose_ends(self, earlier: Unfinished | None) -> bool:
        """Whether a run that was cut short needs the cloud again, even if it may start nothing."""
        if earlier is None:
            return False
        return bool(
            earlier.intents or (self.enables_again and self.maybe_disabled(earlier.outcomes))
        )


class _Route(Struct):
    src_node: str | None = None


class _Given(Struct):
    """The parameters that say what a plan is for."""

    dead_hosts: tuple[str, ...] = ()
    maintenance_node: str | tuple[str, ...] = ()
    disable_cold_migration: bool = False
    compute_nodes: tuple[_Route, ...] | None = None
    disabled: dict[str, str | None] = {}
    must_be_up: tuple[str, ...] = ()


def aim_of(plan: Plan, tasks: list[Task]) -> Aim:
    """Raises InputError if the parameters cannot say what the plan is for."""
    changes = {t.id: t.inputs for t in tasks if isinstance(t.inputs, ServiceState)}
    moves = [task.inputs for task in tasks if isinstance(task.inputs, Migrate)]
    last_state = {change.host: change.state for change in changes.values()}
    enabled = [host for host, state in last_state.items() if state == "enabled"]
    disabled = [host for host, state in last_state.items() if state == "disabled"]
    # A host that also takes a guest only makes room, or is a temporary stop.
    takers = {move.destination_node for move in moves}
    sources = list(dict.fromkeys(m.source_node for m in moves if m.source_node not in takers))
    aim = Aim(
        destinations={m.resource_id: m.destination_node for m in moves if m.destination_node},
        disabling={ident: each for ident, each in changes.items() if each.state == "disabled"},
        switched={change.host: change for change in changes.values()},
        evacuations=[task.inputs for task in tasks if isinstance(task.inputs, Evacuate)],
    )
    aim.powered = {
        t.inputs.host: t.inputs.state for t in tasks if isinstance(t.inputs, PowerChange)
    }
    if aim.powered or plan.strategy == "saving_energy":
        aim.to_enable = enabled
    if plan.strategy == DRAIN:
        given = _given(plan.parameters)
        aim.to_empty, aim.to_enable = _drained(given) or disabled, enabled
        aim.stays_disabled, aim.leaves_stopped = True, given.disable_cold_migration
        aim.must_be_up = list(given.must_be_up)
        # For the other hosts, the wave waits through the actions that enable them.
        aim.waits_for = [host for host in given.must_be_up if host not in enabled]
    elif plan.strategy == EVACUATION:
        dead = (*_given(plan.parameters).dead_hosts, *(e.source_node for e in aim.evacuations))
        aim.to_empty = list(dict.fromkeys(dead))
    elif plan.strategy == "zone_migration":
        routes = _given(plan.parameters).compute_nodes or ()
        aim.to_empty = list(dict.fromkeys(r.src_node for r in routes if r.src_node)) or sources
        aim.keeps_arrivals = True
    elif plan.strategy in CONSOLIDATIONS:
        aim.to_empty, aim.enables_again = list(dict.fromkeys([*disabled, *sources])), True
    elif plan.strategy == "undo":
        given = _given(plan.parameters)
        aim.to_enable, aim.to_release = enabled, given.disabled
        aim.must_arrive, aim.must_be_up = True, list(given.must_be_up)
    elif plan.strategy == "defragment":
        aim.must_arrive = True
    elif plan.strategy == "policy_repair":
        aim.unrepaired = {e.instance: e.host for e in plan.unresolved if e.instance and e.host}
        aim.to_repair = {
            move.resource_id: move.source_node
            for move in reversed(moves)
            if move.destination_node and move.resource_id not in aim.unrepaired
        }
    # A cloud in which no host can be freed has no fault.
    if plan.outcome == "blocked" and plan.strategy not in CONSOLIDATIONS:
        aim.is_blocked = not (aim.to_empty or aim.unrepaired)
    return aim


def after_enabling(plan: Plan, tasks: list[Task]) -> list[Task]:
    """A wave starts nothing until every host of the wave before is back in service."""
    first = [t for t in tasks if _enables(t) and not t.parents and not t.after]
    if plan.strategy != DRAIN or not first:
        return tasks
    ids = tuple(task.id for task in first)
    # The others wait through their parents.
    return first + [
        replace(task, parents=ids) if set(task.parents) <= set(ids) else task
        for task in tasks
        if task.id not in ids
    ]


def _enables(task: Task) -> bool:
    return isinstance(task.inputs, ServiceState) and task.inputs.state == "enabled"


def _given(parameters: dict[str, Any]) -> _Given:
    try:
        return msgspec.convert(parameters, _Given, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"the plan's parameters: {msgspec_errors.in_file(error, _Given)}"
        ) from None


def _drained(given: _Given) -> list[str]:
    try:
        return MaintenanceParameters(maintenance_node=given.maintenance_node).hosts
    except ValueError:  # It names none.
        return []
