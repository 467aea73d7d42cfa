"""The inputs of each kind of action."""

from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from trimtab.errors import InputError
from trimtab.model import msgspec_errors
from trimtab.model.plan import Action, Plan
from trimtab.model.power import gives_way_to
from trimtab.model.record import Name
from trimtab.model.snapshot import Host, Instance, MigrationType
from trimtab.text import did_you_mean, listed

EVACUATE, KEEP_IN_PLACE = "evacuate", "keep_in_place"
DiskFate = Literal["kept", "lost", "unknown"]


class _Inputs(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """An action's `input_parameters`, under Watcher's names."""

    resource_id: str | None = None
    resource_name: str | None = None


class Migrate(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that migrates a guest."""

    resource_id: Name
    source_node: Name
    destination_node: Name | None = None
    migration_type: MigrationType = "live"

    def __post_init__(self) -> None:
        if self.source_node == self.destination_node:
            raise ValueError(f"{self.source_node!r} is both the source and the destination")

    def __str__(self) -> str:
        verb = "cold-migrate" if self.migration_type == "cold" else "migrate"
        target = self.destination_node or "a host that will take it"
        return f"{verb} {self.resource_name or self.resource_id}: {self.source_node} -> {target}"


class Evacuate(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that restarts a guest of a dead host on another host."""

    resource_id: Name
    source_node: Name
    destination_node: Name
    instance_state: Literal["active", "stopped"] = "active"  # As it must end.
    local_disk: DiskFate = "lost"

    def __post_init__(self) -> None:
        if self.source_node == self.destination_node:
            raise ValueError(f"{self.source_node!r} is both the source and the destination")

    def __str__(self) -> str:
        notes = ["stays stopped"] if self.instance_state == "stopped" else []
        if self.local_disk != "kept":
            notes.append(f"local disk {'is' if self.local_disk == 'lost' else 'may be'} lost")
        trip = f"{self.source_node} -> {self.destination_node}"
        return ", ".join([f"evacuate {self.resource_name or self.resource_id}: {trip}", *notes])


class ServiceState(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that enables or disables a host."""

    state: Literal["enabled", "disabled"]
    disabled_reason: Annotated[str, Meta(max_length=255)] | None = None

    def __post_init__(self) -> None:
        if not self.host:
            raise ValueError("resource_name must name the host")

    @property
    def host(self) -> str:
        return self.resource_name or self.resource_id or ""

    def holds_for(self, host: Host) -> bool:
        """Whether the host needs no change. Its reason may be someone else's, and stays."""
        return host.status == self.state and not gives_way_to(host, self.disabled_reason)

    def __str__(self) -> str:
        return f"{self.state.removesuffix('d')} {self.host}"


class PowerChange(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that switches a host off or on."""

    state: Literal["on", "off"]

    def __post_init__(self) -> None:
        if not self.host:
            raise ValueError("resource_name must name the host")

    @property
    def host(self) -> str:
        return self.resource_name or self.resource_id or ""

    def __str__(self) -> str:
        return f"switch {self.state} {self.host}"


class Stop(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that stops a guest."""

    resource_id: Name

    def __str__(self) -> str:
        return f"stop {self.resource_name or self.resource_id}"


class KeepInPlace(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that gives a guest the metadata `optimize=false`, or removes it."""

    resource_id: Name
    state: Literal["on", "off"] = "on"

    def holds_for(self, guest: Instance) -> bool:
        return guest.is_kept_in_place == (self.state == "on")

    def __str__(self) -> str:
        name = self.resource_name or self.resource_id
        if self.state == "on":
            return f"keep {name} in place: set optimize=false"
        return f"let {name} move again: remove optimize=false"


class Nop(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that changes nothing."""

    message: str = ""
    skip_pre_condition: bool = False
    fail_pre_condition: bool = False
    fail_execute: bool = False
    fail_post_condition: bool = False

    def __str__(self) -> str:
        return f"do nothing: {self.message}" if self.message else "do nothing"


class Sleep(_Inputs, frozen=True, kw_only=True):
    """The inputs of an action that waits."""

    duration: Annotated[float, Meta(ge=0, le=10**6)]

    def __str__(self) -> str:
        return f"sleep for {self.duration:g} s"


Inputs = Migrate | Evacuate | ServiceState | PowerChange | Stop | KeepInPlace | Nop | Sleep
KINDS: dict[str, type[Inputs]] = {
    "migrate": Migrate,
    EVACUATE: Evacuate,
    "change_nova_service_state": ServiceState,
    "change_node_power_state": PowerChange,
    "stop": Stop,
    KEEP_IN_PLACE: KeepInPlace,
    "nop": Nop,
    "sleep": Sleep,
}


def evacuations_of(plan: Plan) -> dict[int, Evacuate]:
    """By their positions in the plan's actions. Raises InputError."""
    return {
        at: inputs
        for at, action in enumerate(plan.actions)
        if action.action_type == EVACUATE
        and isinstance(inputs := inputs_of(f"actions[{at}]", action), Evacuate)
    }


def inputs_of(place: str, action: Action) -> Inputs:
    """Raises InputError, which names the place."""
    if not (kind := KINDS.get(action.action_type)):
        hint = did_you_mean(action.action_type, KINDS) or f" There are {listed(KINDS, len(KINDS))}."
        raise InputError(f"{place}.action_type: unknown action {action.action_type!r}.{hint}")
    place, given = f"{place}.input_parameters", action.input_parameters
    for name in given:
        if name not in kind.__struct_fields__:
            hint = did_you_mean(name, kind.__struct_fields__)
            raise InputError(f"{place}: {action.action_type} has no input {name!r}.{hint}")
    try:
        return msgspec.convert({k: v for k, v in given.items() if v is not None}, kind)
    except msgspec.ValidationError as error:
        raise InputError(f"{place}: {msgspec_errors.in_file(error, kind)}") from None
