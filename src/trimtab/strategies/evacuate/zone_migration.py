"""Move every guest from some hosts to others."""

from collections.abc import Container, Iterable, Mapping
from functools import cached_property
from itertools import chain
from typing import Annotated, Any, Literal

import numpy as np
from msgspec import Meta, Struct

from trimtab.filters.base import Refusal
from trimtab.filters.feasible_hosts import Mask
from trimtab.model.host_state import HostState
from trimtab.model.plan import Limits
from trimtab.model.record import Name
from trimtab.model.request import Request
from trimtab.search.goals.must_leave import MustLeave
from trimtab.search.objective import Objective
from trimtab.search.state import Movable
from trimtab.strategies.base import Proposal
from trimtab.strategies.evacuate.relocating import (
    Relocating,
    UrgentParameters,
    batches_by_host,
    blocked_summary,
    tally,
)
from trimtab.strategies.parameters import AtLeastOne, about, without_effect
from trimtab.strategies.wording.in_flight import in_flight_entries
from trimtab.text import counted, listed

_PER_NODE = 2
_SIZES = {"vcpu_num": "vcpus", "mem_size": "ram_mb", "disk_size": "disk_gb"}
_Order = Literal["vcpu_num", "mem_size", "disk_size", "created_at"]
_AtOnce = Annotated[int, Meta(ge=0, le=10**9)]


class Route(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A host to empty, and perhaps the host that its guests go to."""

    src_node: Name
    dst_node: str | None = None


class Priority(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """Which guests go first. Watcher takes one word for `compute` and for `storage`."""

    project: tuple[str, ...] = ()
    compute_node: tuple[str, ...] = ()
    compute: tuple[_Order, ...] | _Order = ()
    storage_pool: tuple[str, ...] = ()
    storage: tuple[str, ...] | str = ()

    @property
    def orders(self) -> tuple[str, ...]:
        return (self.compute,) if isinstance(self.compute, str) else self.compute


class ZoneParameters(UrgentParameters, frozen=True, kw_only=True):
    """The parameters of `zone_migration`."""

    compute_nodes: Annotated[
        tuple[Route, ...],
        about('`[{"src_node": "a", "dst_node": "b"}]`. With no dst_node, any host will do.'),
    ] = ()
    parallel_total: Annotated[_AtOnce, about("How many moves may run at the same time.")] = 6
    parallel_per_node: Annotated[
        _AtOnce, about("How many guests may be moving off one host at the same time.")
    ] = _PER_NODE
    priority: Annotated[
        Priority,
        about(
            "Which guests go first: `project` (a list of ids), `compute_node` (a list of hosts) "
            "and `compute` (vcpu_num, mem_size or disk_size; the largest goes first)."
        ),
    ] = Priority()
    storage_pools: Annotated[tuple[Any, ...], about("Must be empty: no volume is moved.")] = ()
    parallel_per_pool: Annotated[Annotated[int, Meta(ge=0)] | None, about("No effect.")] = None
    with_attached_volume: Annotated[bool, about("No effect.")] = False
    max_leaving: Annotated[AtLeastOne, about("Another name for parallel_per_node.")] = _PER_NODE

    def __post_init__(self) -> None:
        if self.storage_pools:
            raise ValueError("storage_pools: not supported: trimtab moves no Cinder volumes")
        for route in self.compute_nodes:
            if route.src_node == route.dst_node:
                raise ValueError(f"compute_nodes: {route.src_node} is its own dst_node")

    def active_policies(self) -> tuple[str, ...]:
        if all(route.dst_node for route in self.compute_nodes):
            return self.policies_of_a_named_move()
        return super().active_policies()

    def limits(self) -> Limits:
        leaving = min({self.parallel_per_node, self.max_leaving} - {_PER_NODE} or {_PER_NODE})
        return Limits(max(leaving, 1), self.max_arriving, max(self.parallel_total, 1))

    def warnings(self) -> list[str]:
        """About what is accepted for Watcher's sake and has no effect."""
        found = without_effect(self, "with_attached_volume")
        if self.priority.storage or self.priority.storage_pool:
            found.append("The priority of volumes has no effect, since trimtab moves no volumes.")
        if "created_at" in self.priority.orders:
            found.append(
                "The priority created_at has no effect: trimtab does not read the age of guests."
            )
        return found


class ZoneMigration(Relocating[ZoneParameters]):
    """Move every guest from some hosts to others, at a set pace."""

    name = "zone_migration"
    goal = "hardware_maintenance"
    parameters_type = ZoneParameters

    @classmethod
    def for_subcluster(
        cls, given: Mapping[str, Any], hosts: Container[str]
    ) -> dict[str, Any] | None:
        routes = [route for route in given["compute_nodes"] if route["src_node"] in hosts]
        kept = [r for r in routes if not r.get("dst_node") or r["dst_node"] in hosts]
        if {route["src_node"] for route in kept} != {route["src_node"] for route in routes}:
            return None
        return {**given, "compute_nodes": kept, "priority": {}}

    @cached_property
    def _routes(self) -> dict[HostState, list[HostState | None]]:
        """None stands for any host that is not a source."""
        routes: dict[HostState, list[HostState | None]] = {}
        for route in self.parameters.compute_nodes:
            source = self.host_in_scope(route.src_node, "compute_nodes")
            target = self.host_in_scope(route.dst_node, "compute_nodes") if route.dst_node else None
            routes.setdefault(source, []).append(target)
        return routes

    def held_back(self, request: Request) -> list[Refusal]:
        for name in ("parallel_total", "parallel_per_node"):
            if getattr(self.parameters, name) == 0:
                return [Refusal(name, f"{name}=0 allows no move")]
        return super().held_back(request)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        targets = self._routes.get(request.source, [None])
        if host not in targets and (None not in targets or host in self._routes):
            return [Refusal("compute_nodes", "the host is not among its destinations")]
        return super().refusals(request, host)

    def propose(self) -> Proposal:
        routes = self._routes
        if not routes:
            summary = "No guest moves, because the parameter compute_nodes names no host."
            return Proposal(summary, efficacy=_efficacy([], []))
        for name in self.parameters.priority.compute_node:
            self.host_in_scope(name, "priority.compute_node")
        state = self.relocating_state(may_displace=False)
        alike: dict[tuple[HostState | None, ...], list[HostState]] = {}
        for source, targets in routes.items():
            alike.setdefault(tuple(targets), []).append(source)
        for shared, sources in alike.items():
            own = [guest for source in sources for guest in state.movable_from(source.index)]
            state.confine(own, self._destinations(list(shared)))
        batches = batches_by_host(state, routes)
        if has_priority := self.parameters.priority != Priority():
            batches = [[guest] for guest in sorted(chain(*batches), key=self._rank)]
        goal = MustLeave(state, batches, in_order=has_priority)
        found = self.solve(Objective(goal, self.cost(state), self.relocating_preferences(state)))
        proposal = self.proposal_for(state, found, lambda g: f"Leaves {g.request.source.name}")
        rows = [row for source in routes for row in self.table.rows_on(source.index).tolist()]
        moves, moved, blockers = proposal.moves, {g.row for g in state.moved}, self.blockers(state)
        unresolved = [
            blockers.left_behind(row, self._destinations(routes[state.hosts[self.table.host[row]]]))
            for row in rows
            if row not in moved
        ] + in_flight_entries(self.cluster, routes)
        names = listed((source.name for source in routes), 3)
        summary = (
            f"{len(moved):,} of {counted(len(rows), 'guest')} can leave {names}, in {tally(moves)}."
        )
        if unresolved:
            summary = blocked_summary(routes, unresolved, moves)
        elif not rows:
            summary = f"There is no guest on {names}."
        proposal.summary = summary
        proposal.unresolved, proposal.most_at_once = unresolved, self.parameters.limits().total
        proposal.warnings += self.parameters.warnings()
        proposal.efficacy = _efficacy([self.table.guests[row].state for row in rows], state.moved)
        return proposal

    def _destinations(self, targets: list[HostState | None]) -> Mask:
        mask = self._elsewhere.copy() if None in targets else np.zeros_like(self.in_service)
        mask[[host.index for host in targets if host]] = True
        return mask

    @cached_property
    def _elsewhere(self) -> Mask:
        mask = self.in_service.copy()
        mask[[source.index for source in self._routes]] = False
        return mask

    def _rank(self, guest: Movable) -> tuple[int, ...]:
        priority, request = self.parameters.priority, guest.request
        return (
            _position(priority.project, request.instance.project_id),
            _position(priority.compute_node, request.source.name),
            *(-getattr(request.flavor, _SIZES[each]) for each in priority.orders if each in _SIZES),
        )


def _position(names: tuple[str, ...], name: str | None) -> int:
    return names.index(name) if name in names else len(names)


def _efficacy(states: list[str], moved: Iterable[Movable]) -> dict[str, float]:
    stopped, found = states.count("stopped"), {}
    for kind, wanted in (("live", len(states) - stopped), ("cold", stopped)):
        planned = sum(guest.request.migration_type == kind for guest in moved)
        found[f"{kind}_migrate_instance_count"] = float(wanted)
        found[f"planned_{kind}_migrate_instance_count"] = planned
        found[f"{kind}_instance_migrate_ratio"] = 100 * planned / wanted if wanted else 0.0
    for name in ("volume_migrate", "volume_update"):
        found |= {f"{name}_count": 0.0, f"planned_{name}_count": 0.0, f"{name}_ratio": 0.0}
    return found
