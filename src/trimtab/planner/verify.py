"""Walk through a plan step by step, and say which of its moves break a rule."""

from typing import NamedTuple

from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.model.plan import Move, Plan
from trimtab.model.request import Request
from trimtab.model.snapshot import Host, Migration
from trimtab.planner.effects import Effects


class Rejection(NamedTuple):
    """A move of a plan that breaks a rule."""

    position: int  # In the plan's list of moves.
    move: Move
    refusals: list[Refusal]


def rejections(manager: FilterManager, plan: Plan) -> list[Rejection]:
    """Leaves the cluster as the accepted moves do. A rejected move is not made."""
    found, effects = [], Effects(manager.cluster, plan)
    for positions in plan.steps():
        step = _Step(manager)
        for position in positions:
            effects.prepare(position)
            if refusals := step.join(plan.moves[position]):
                found.append(Rejection(position, plan.moves[position], refusals))
        step.finish()
    return sorted(found, key=lambda rejection: rejection.position)


class _Step:
    """Moves that run at once. Each must hold whichever of the others have finished."""

    def __init__(self, manager: FilterManager) -> None:
        self._manager, self._cluster = manager, manager.cluster
        self._arriving: dict[str, list[tuple[Request, Host]]] = {}  # With the record then.

    def join(self, move: Move) -> list[Refusal]:
        cluster = self._cluster
        if (guest := cluster.instances.get(move.instance)) is None:
            return [Refusal("unknown_instance", "there is no such instance")]
        if (destination := cluster.host_named.get(move.destination)) is None:
            return [Refusal("unknown_host", f"there is no host {move.destination}")]
        if guest.id in cluster.in_flight:
            return [Refusal("already_moving", "it is already being migrated")]
        request = cluster.request(guest, move.migration_type)
        if request.source.name != move.source:
            return [Refusal("wrong_source", f"it is on {request.source.name}, not {move.source}")]
        if refusals := self._manager.verdict(request, destination):
            return refusals
        cluster.start(
            Migration(guest.id, move.source, move.destination, migration_type=move.migration_type)
        )
        if broken := self._broken_arrival(move):
            cluster.finish(guest, arrived=False)
            return [broken]
        self._arriving.setdefault(move.destination, []).append((request, destination.record))
        return []

    def finish(self) -> None:
        for requests in self._arriving.values():
            for request, _ in requests:
                self._cluster.finish(request.instance)

    def _broken_arrival(self, move: Move) -> Refusal | None:
        for name in (move.source, move.destination):
            for earlier, record in self._arriving.get(name, ()):
                host, manager = self._cluster.host_named[name], self._manager
                check = manager.refusals_by_guests if host.record is record else manager.refusals
                if refusals := check(earlier, host):
                    reason = f"{earlier.instance.label} moves in the same step, and then"
                    return Refusal("breaks_earlier_move", f"{reason} {refusals[0]}")
        return None
