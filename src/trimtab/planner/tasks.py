"""A plan's moves and actions as one checked graph."""

import heapq
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from trimtab.errors import InputError
from trimtab.model.actions import (
    Evacuate,
    Inputs,
    KeepInPlace,
    Migrate,
    PowerChange,
    ServiceState,
    Stop,
    inputs_of,
)
from trimtab.model.plan import Plan
from trimtab.text import did_you_mean, listed


class Task(Struct, frozen=True):
    """One move or action of a plan, with the tasks that must come before it."""

    id: str
    kind: str
    inputs: Inputs
    parents: tuple[str, ...]  # These must succeed first.
    after: str | None = None  # The task before it on the same guest or host, which must end first.
    was_stopped: bool = False  # The guest was, when the move was planned.
    later_hosts: tuple[str, ...] = ()  # Where the plan takes the guest afterwards.
    reason: str | None = None  # Why it was planned: a move's own, or else the plan's summary.

    @property
    def interrupts_guest(self) -> bool:
        is_cold = isinstance(self.inputs, Migrate) and self.inputs.migration_type == "cold"
        return isinstance(self.inputs, Stop) or (is_cold and not self.was_stopped)

    @property
    def subject(self) -> tuple[str, str] | None:
        if isinstance(self.inputs, Migrate | Evacuate | Stop | KeepInPlace):
            return "guest", self.inputs.resource_id
        if isinstance(self.inputs, ServiceState | PowerChange):
            return "host", self.inputs.host
        return None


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
        inputs = inputs_of(place, action)
        yield place, Task(ids[at], action.action_type, inputs, parents, reason=plan.summary)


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
            task = Task(ids[at], "migrate", inputs, parents, was_stopped=was_stopped)
            yield place, replace(task, reason=move.reason or plan.summary)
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
