"""A plan's moves and actions as one checked graph."""

import heapq
from collections.abc import Callable, Iterator
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.model.plan import Action, Plan
from trimtab.model.snapshot import MigrationType, Name
from trimtab.text import did_you_mean, listed


class _Inputs(Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """An action's `input_parameters`, under Watcher's names."""

    resource_id: str | None = None
    resource_name: str | None = None


class Migrate(_Inputs, frozen=True, kw_only=True):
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


class ServiceState(_Inputs, frozen=True, kw_only=True):
    state: Literal["enabled", "disabled"]
    disabled_reason: Annotated[str, Meta(max_length=255)] | None = None

    def __post_init__(self) -> None:
        if not self.host:
            raise ValueError("resource_name must name the host")

    @property
    def host(self) -> str:
        return self.resource_name or self.resource_id or ""

    def __str__(self) -> str:
        return f"{self.state.removesuffix('d')} {self.host}"


class Stop(_Inputs, frozen=True, kw_only=True):
    resource_id: Name

    def __str__(self) -> str:
        return f"stop {self.resource_name or self.resource_id}"


class Nop(_Inputs, frozen=True, kw_only=True):
    message: str = ""
    skip_pre_condition: bool = False
    fail_pre_condition: bool = False
    fail_execute: bool = False
    fail_post_condition: bool = False

    def __str__(self) -> str:
        return f"do nothing: {self.message}" if self.message else "do nothing"


class Sleep(_Inputs, frozen=True, kw_only=True):
    duration: Annotated[float, Meta(ge=0, le=10**6)]

    def __str__(self) -> str:
        return f"sleep for {self.duration:g} s"


Inputs = Migrate | ServiceState | Stop | Nop | Sleep
KINDS: dict[str, type[Inputs]] = {
    "migrate": Migrate,
    "change_nova_service_state": ServiceState,
    "stop": Stop,
    "nop": Nop,
    "sleep": Sleep,
}


class Task(Struct, frozen=True):
    id: str
    kind: str
    inputs: Inputs
    parents: tuple[str, ...]  # These must succeed first.
    after: str | None = None  # The task before it on the same guest or host, which must end first.
    was_stopped: bool = False  # The guest was, when the move was planned.
    later_hosts: tuple[str, ...] = ()  # Where the plan takes the guest afterwards.

    @property
    def interrupts_guest(self) -> bool:
        is_cold = isinstance(self.inputs, Migrate) and self.inputs.migration_type == "cold"
        return isinstance(self.inputs, Stop) or (is_cold and not self.was_stopped)

    @property
    def subject(self) -> tuple[str, str] | None:
        if isinstance(self.inputs, Migrate | Stop):
            return "guest", self.inputs.resource_id
        return ("host", self.inputs.host) if isinstance(self.inputs, ServiceState) else None


def tasks_of(plan: Plan, weight: Callable[[str], int]) -> list[Task]:
    """Parents first, and otherwise heavier kinds first. Raises InputError if the plan is bad."""
    placed = [*_actions(plan), *_moves(plan)]
    places: dict[str, str] = {}
    for place, task in placed:
        if places.setdefault(task.id, place) != place:
            raise InputError(f"{place}.id: duplicate id {task.id!r}, also at {places[task.id]}")
    for place, task in placed:
        for parent in task.parents:
            if parent not in places:
                hint = did_you_mean(parent, places)
                raise InputError(f"{place}.parents: there is no action {parent!r}.{hint}")
    return _linked(_in_order([task for _, task in placed], weight))


def _actions(plan: Plan) -> Iterator[tuple[str, Task]]:
    ids = _ids([action.id for action in plan.actions], "action", plan)
    for at, action in enumerate(plan.actions):
        place, parents = f"actions[{at}]", tuple(dict.fromkeys(action.parents))
        yield place, Task(ids[at], action.action_type, _inputs(place, action), parents)


def _moves(plan: Plan) -> Iterator[tuple[str, Task]]:
    ids = _ids([move.id for move in plan.moves], "move", plan)
    by_steps = all(move.parents is None for move in plan.moves)
    step_before: tuple[str, ...] = ()
    for positions in plan.steps():
        for at in positions:
            place, move = f"moves[{at}]", plan.moves[at]
            if not (move.instance and move.source and move.destination):
                raise InputError(f"{place}: instance, source and destination must not be empty")
            try:
                inputs = Migrate(
                    resource_id=move.instance,
                    resource_name=move.instance_name,
                    source_node=move.source,
                    destination_node=move.destination,
                    migration_type=move.migration_type,
                )
            except ValueError as error:
                raise InputError(f"{place}: {error}") from None
            parents = step_before if by_steps else tuple(dict.fromkeys(move.parents or ()))
            was_stopped = move.instance_state == "stopped"
            yield place, Task(ids[at], "migrate", inputs, parents, was_stopped=was_stopped)
        step_before = tuple(ids[at] for at in positions)


def _ids(given: list[str | None], word: str, plan: Plan) -> list[str]:
    """One that is absent is made from the position, and differs from all that are given."""
    taken = {move.id for move in plan.moves} | {action.id for action in plan.actions}

    def made(number: int) -> str:
        name = f"{word}-{number}"
        while name in taken:
            name += "+"
        return name

    return [ident or made(number) for number, ident in enumerate(given, 1)]


def _inputs(place: str, action: Action) -> Inputs:
    if not (kind := KINDS.get(action.action_type)):
        hint = did_you_mean(action.action_type, KINDS) or f" There are {listed(KINDS)}."
        raise InputError(f"{place}.action_type: unknown action {action.action_type!r}.{hint}")
    place, given = f"{place}.input_parameters", action.input_parameters
    for name in given:
        if name not in kind.__struct_fields__:
            hint = did_you_mean(name, kind.__struct_fields__)
            raise InputError(f"{place}: {action.action_type} has no input {name!r}.{hint}")
    try:
        return msgspec.convert({k: v for k, v in given.items() if v is not None}, kind)
    except msgspec.ValidationError as error:
        cause = str(error).replace("`$.", "`").replace("Object missing", "missing")
        raise InputError(f"{place}: {cause}") from None


def _in_order(tasks: list[Task], weight: Callable[[str], int]) -> list[Task]:
    children: dict[str, list[int]] = {task.id: [] for task in tasks}
    for at, task in enumerate(tasks):
        for parent in task.parents:
            children[parent].append(at)
    unmet = [len(task.parents) for task in tasks]
    free = sorted((-weight(task.kind), at) for at, task in enumerate(tasks) if not task.parents)
    ordered = []
    while free:
        ordered.append(task := tasks[heapq.heappop(free)[1]])
        for at in children[task.id]:
            unmet[at] -= 1
            if not unmet[at]:
                heapq.heappush(free, (-weight(tasks[at].kind), at))
    if stuck := {task.id: task for at, task in enumerate(tasks) if unmet[at]}:
        raise InputError(f"parents: these wait for each other: {listed(_cycle(stuck), 10)}")
    return ordered


def _cycle(stuck: dict[str, Task]) -> list[str]:
    path: dict[str, int] = {}
    ident = next(iter(stuck))
    while ident not in path:
        path[ident] = len(path)
        ident = next(parent for parent in stuck[ident].parents if parent in stuck)
    return list(path)[path[ident] :]


def _linked(tasks: list[Task]) -> list[Task]:
    """Tasks on one guest or host run in order, even if the plan does not say so."""
    alike: dict[tuple[str, str], list[Task]] = {}
    for task in tasks:
        if task.subject:
            alike.setdefault(task.subject, []).append(task)
    linked = {}
    for chain in alike.values():
        hosts = [t.inputs.destination_node if isinstance(t.inputs, Migrate) else "" for t in chain]
        for at, task in enumerate(chain):
            later = tuple(dict.fromkeys(host for host in hosts[at + 1 :] if host))
            after = chain[at - 1].id if at else None
            linked[task.id] = replace(task, after=after, later_hosts=later)
    return [linked.get(task.id, task) for task in tasks]
