"""Turn the operator's own list of actions into a checked plan."""

from typing import Annotated, Any

from msgspec import Struct, field

from trimtab.errors import InputError
from trimtab.model.actions import (
    EVACUATE,
    KINDS,
    Inputs,
    KeepInPlace,
    Migrate,
    PowerChange,
    ServiceState,
    Stop,
    inputs_of,
)
from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Unresolved
from trimtab.model.request import Request
from trimtab.planner.effects import host_after, stopped
from trimtab.planner.power import why_not_empty, why_not_ours
from trimtab.planner.schedule import Relocation
from trimtab.strategies.base import MetricsWanted, Proposal
from trimtab.strategies.evacuate.relocating import Relocating, UrgentParameters
from trimtab.strategies.parameters import about
from trimtab.strategies.wording.refusals import clauses
from trimtab.text import counted

_NOT_SUPPORTED = ("resize", "shelve", "delete", "volume_migrate")


class RequestedAction(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One entry of the parameter `actions`."""

    action_type: str
    input_parameters: dict[str, Any] = field(default_factory=dict)
    resource_id: str | None = None

    @property
    def inputs(self) -> dict[str, Any]:
        return self.input_parameters | (
            {"resource_id": self.resource_id} if self.resource_id else {}
        )


class ActuatorParameters(UrgentParameters, frozen=True, kw_only=True):
    """The parameters of `actuator`."""

    actions: Annotated[
        tuple[RequestedAction, ...],
        about("A list of `action_type`, `resource_id` and `input_parameters`, to run in order."),
    ]

    def __post_init__(self) -> None:
        self.checked()

    def checked(self) -> list[Inputs]:
        """Raises InputError."""
        found = []
        for at, asked in enumerate(self.actions):
            place = f"parameter actions[{at}]"
            if asked.action_type == EVACUATE:
                raise InputError(f"{place}: no audit can evacuate a guest; use `trimtab evacuate`.")
            if asked.action_type in _NOT_SUPPORTED:
                raise InputError(
                    f"{place}: the action {asked.action_type} is not supported. "
                    f"trimtab has the actions {', '.join(k for k in KINDS if k != EVACUATE)}."
                )
            found.append(inputs_of(place, Action(asked.action_type, asked.inputs)))
        return found

    def active_policies(self) -> tuple[str, ...]:
        if all(each.destination_node for each in self.checked() if isinstance(each, Migrate)):
            return self.policies_of_a_named_move()
        return super().active_policies()


class Actuator(Relocating[ActuatorParameters]):
    """Plan the actions that are given, in order. Moves must pass the filter chain."""

    name = "actuator"
    parameters_type = ActuatorParameters

    @classmethod
    def metrics_wanted(cls, parameters: Any) -> MetricsWanted | None:
        return None

    def propose(self) -> Proposal:
        # One move at a time, so the planner numbers the moves in the order given.
        self._proposal = proposal = Proposal("", most_at_once=1)
        self._last: tuple[str, ...] = ()
        requested = self.parameters.actions
        for at, (asked, inputs) in enumerate(
            zip(requested, self.parameters.checked(), strict=True)
        ):
            action = Action(asked.action_type, asked.inputs, f"action-{at + 1}", self._last)
            try:
                if isinstance(inputs, Migrate):
                    self._migrate(inputs)
                elif isinstance(inputs, ServiceState):
                    self._set_service(inputs, action)
                elif isinstance(inputs, PowerChange):
                    self._set_power(inputs, action)
                elif isinstance(inputs, Stop):
                    self._stop(inputs, action)
                elif isinstance(inputs, KeepInPlace):
                    self._keep(inputs, action)
                else:
                    self._add(action)
            except InputError as error:
                raise InputError(f"parameter actions[{at}]: {error}") from None
        proposal.warnings += self.resident_ram.warnings(move[:2] for move in proposal.moves)
        planned = len(proposal.moves) + len(proposal.actions)
        proposal.summary = f"The plan has {planned:,} of {counted(len(requested), 'action')}."
        return proposal

    def _add(self, action: Action) -> None:
        self._proposal.actions.append(action)
        self._last = (str(action.id),)

    def _refuse(self, reason: str, host: str, instance: str | None = None) -> None:
        self._proposal.unresolved.append(Unresolved(host=host, instance=instance, reason=reason))

    def _set_service(self, change: ServiceState, action: Action) -> None:
        host = self.cluster.find_host(change.host)
        if host.name not in self.selection.hosts:
            self._refuse(f"Cannot {change}: the scope leaves it out.", host.name)
        elif change.holds_for(host.record):
            self._proposal.warnings.append(f"{host.name} is {change.state} already.")
        else:
            self.cluster.amend(host, host_after(host.record, action))
            self._add(action)

    def _set_power(self, change: PowerChange, action: Action) -> None:
        try:
            host = self.cluster.find_host(change.host)
        except InputError as error:  # Watcher takes the uuid of Ironic's node.
            raise InputError(f"{error} (resource_name must be the host's name in Nova)") from None
        why = why_not_ours(host.record, change)
        if host.name not in self.selection.hosts:
            why = "the scope leaves it out"
        elif change.state == "off":
            why = why_not_empty(host) or why
        if why:
            self._refuse(f"Cannot {change}: {why}.", host.name)
        else:
            self.cluster.amend(host, host_after(host.record, action))
            inputs = action.input_parameters | {"resource_name": host.name}
            self._add(Action(action.action_type, inputs, action.id, action.parents))

    def _stop(self, stop: Stop, action: Action) -> None:
        guest = self.cluster.instances[self.cluster.find_instance(stop.resource_id).id]
        if guest.state == "stopped":
            self._proposal.warnings.append(f"{guest.label} is stopped already.")
        elif why := self.why_not_stopped(guest):
            self._refuse(f"Cannot stop {guest.label}: {why}.", guest.host, guest.id)
        else:
            self.cluster.restate(stopped(guest))
            inputs = action.input_parameters | {"resource_id": guest.id}
            self._add(Action(action.action_type, inputs, action.id, action.parents))

    def _keep(self, change: KeepInPlace, action: Action) -> None:
        guest = self.cluster.instances[self.cluster.find_instance(change.resource_id).id]
        if guest.host not in self.selection.hosts or self.selection.excludes(guest):
            self._refuse(f"Cannot {change}: the scope leaves it out.", guest.host, guest.id)
        elif change.holds_for(guest):
            self._proposal.warnings.append(f"The metadata of {guest.label} needs no change.")
        else:
            named = {"resource_id": guest.id, "resource_name": guest.label}
            inputs = action.input_parameters | named
            self._add(Action(action.action_type, inputs, action.id, action.parents))

    def _migrate(self, move: Migrate) -> None:
        cluster = self.cluster
        guest = cluster.instances[cluster.find_instance(move.resource_id).id]
        request = cluster.request(guest, move.migration_type)
        source, why = cluster.find_host(move.source_node), clauses(self.held_back(request))
        host = cluster.find_host(move.destination_node) if move.destination_node else None
        if source is not request.source:
            why = f"it is on {request.source.name}, not on {source.name}"
        elif len(self._proposal.moves) == self.parameters.max_migrations:
            why = f"max_migrations={self.parameters.max_migrations} is reached"
        elif host and not why:
            why = clauses(self.refusals(request, host))
        elif not why and not (host := self._emptiest_for(request)):
            why = "no host will take it; `trimtab explain` says why"
        if why or not host:
            target = f" to {host.name}" if host else ""
            self._refuse(f"Cannot move {guest.label}{target}: {why}.", guest.host, guest.id)
            return
        reason = "As asked." if move.destination_node else "As asked, to the emptiest allowed host."
        self._proposal.moves.append(Relocation(request, host, reason, self._last))
        self._last = (f"move-{len(self._proposal.moves)}",)
        cluster.move(guest, host)

    def _emptiest_for(self, request: Request) -> HostState | None:
        def share_of_ram(host: HostState) -> float:
            wanted = host.used.get("MEMORY_MB", 0) + request.flavor.ram_mb
            return wanted / max(host.inventories.capacity["MEMORY_MB"], 1)

        hosts = sorted(self.cluster.hosts, key=share_of_ram)
        return next((host for host in hosts if not self.refusals(request, host)), None)
