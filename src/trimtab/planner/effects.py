"""What a plan's actions do to the hosts and guests that its moves rely on."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from msgspec.structs import replace

from trimtab.filters.placement import DISABLED_TRAIT
from trimtab.model.actions import Evacuate, evacuations_of
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Action, Move, Plan
from trimtab.model.power import FREED, SWITCHED_OFF, WAKE_FAILED, gives_way_to, is_disabled_for
from trimtab.model.snapshot import Host, Instance, Snapshot

SERVICE_STATE, STOP = "change_nova_service_state", "stop"
POWER_STATE = "change_node_power_state"
_HOST_STATES = {SERVICE_STATE: ("enabled", "disabled"), POWER_STATE: ("on", "off")}
Node = tuple[str, int]  # "action" or "move", and its position in the plan.


def service_action(host: str, state: str, reason: str | None = None) -> Action:
    """In one that enables, `reason` is what the host is expected to be disabled for."""
    inputs = {"resource_id": host, "resource_name": host, "state": state}
    inputs |= {"disabled_reason": reason} if reason else {}
    return Action(SERVICE_STATE, inputs, id=f"{state.removesuffix('d')}-{host}")


def power_action(host: str, state: str, parents: tuple[str, ...] = ()) -> Action:
    inputs = {"resource_id": host, "resource_name": host, "state": state}
    return Action(POWER_STATE, inputs, id=f"switch-{state}-{host}", parents=parents)


def stop_action(guest: Instance, parents: tuple[str, ...] = ()) -> Action:
    inputs = {"resource_id": guest.id, "resource_name": guest.label}
    return Action(STOP, inputs, id=f"stop-{guest.id}", parents=parents)


def net_moves(moves: Sequence[Move]) -> list[Move]:
    """One move for each guest, from its first host to its last. A parked guest has two moves."""
    found: dict[str, Move] = {}
    for move in moves:
        first = found.get(move.instance)
        found[move.instance] = replace(move, source=first.source) if first else move
    return list(found.values())


def evacuation_as_move(evacuation: Evacuate) -> Move:
    ends = evacuation.source_node, evacuation.destination_node
    return Move(evacuation.resource_id, *ends, "cold", instance_name=evacuation.resource_name)


def with_evacuations_as_moves(plan: Plan) -> Plan:
    """For working out where guests end up, and never for applying. Raises InputError."""
    if not (evacuations := evacuations_of(plan)):
        return plan
    actions = [each for at, each in enumerate(plan.actions) if at not in evacuations]
    moves = [*plan.moves, *map(evacuation_as_move, evacuations.values())]
    return replace(plan, moves=moves, actions=actions)


def host_of(action: Action) -> str | None:
    """The host whose service or power it changes, if it changes one."""
    inputs = action.input_parameters
    if inputs.get("state") not in _HOST_STATES.get(action.action_type, ()):
        return None
    return str(inputs.get("resource_name") or inputs.get("resource_id"))


def enabled(host: Host) -> Host:
    traits = tuple(trait for trait in host.traits if trait != DISABLED_TRAIT)
    return replace(host, status="enabled", disabled_reason=None, traits=traits)


def host_after(host: Host, action: Action) -> Host:
    """A host that is disabled already keeps its reason."""
    if action.action_type == POWER_STATE:
        return _switched(host, action.input_parameters["state"] == "on")
    reason = action.input_parameters.get("disabled_reason")
    if action.input_parameters["state"] == "enabled":
        return enabled(host) if reason in (None, host.disabled_reason) else host
    if host.status == "disabled" and not gives_way_to(host, reason):
        return host
    return replace(host, status="disabled", disabled_reason=str(reason) if reason else None)


def _switched(host: Host, on: bool) -> Host:
    if on and is_disabled_for(host, SWITCHED_OFF, WAKE_FAILED):
        return replace(host, state="up", disabled_reason=FREED)
    if not on and is_disabled_for(host, FREED, SWITCHED_OFF):
        return replace(host, state="down", disabled_reason=SWITCHED_OFF)
    return host  # The applier would refuse.


def stopped(guest: Instance) -> Instance:
    return replace(guest, state="stopped") if guest.state == "active" else guest


def snapshot_after(snapshot: Snapshot, plan: Plan) -> Snapshot:
    """The cloud once all of the plan has run. Checks nothing."""
    plan = with_evacuations_as_moves(plan)
    hosts = {host.name: host for host in snapshot.hosts}
    guests = {guest.id: guest for guest in snapshot.instances}
    for action in plan.actions:
        ident = str(action.input_parameters.get("resource_id"))
        if (name := host_of(action)) and name in hosts:
            hosts[name] = host_after(hosts[name], action)
        elif action.action_type == STOP and ident in guests:
            guests[ident] = stopped(guests[ident])
    moves = [plan.moves[at] for step in plan.steps() for at in step]
    for move in moves:
        guest = guests[move.instance]
        if snapshot.terms:  # Its daily limits count this plan's moves in the next.
            guest = guest.with_move_at(snapshot.taken_at or datetime.now(UTC))
        numa = guest.numa and replace(guest.numa, nodes=())  # Nova chooses them anew.
        guests[move.instance] = replace(guest, host=move.destination, numa=numa)
    if counted := {name for name, host in hosts.items() if host.allocated}:
        leaks = {host.name: host.unaccounted for host in Cluster(snapshot).hosts}
        moved = replace(snapshot, hosts=list(hosts.values()), instances=list(guests.values()))
        moved = replace(moved, hosts=[replace(host, allocated={}) for host in moved.hosts])
        for host in Cluster(moved).hosts:
            if host.name in counted:
                held = {k: v + host.used.get(k, 0) for k, v in leaks[host.name].items()}
                hosts[host.name] = replace(host.record, allocated=held)
    return replace(snapshot, hosts=list(hosts.values()), instances=list(guests.values()))


class Effects:
    """The state in which a plan's other actions leave the guest and destination of each move.

    An action that may or may not have run when a move starts counts against the move.
    """

    def __init__(self, cluster: Cluster, plan: Plan) -> None:
        self._cluster, self._plan = cluster, plan
        self._changes: defaultdict[str, list[int]] = defaultdict(list)
        self._stops: defaultdict[str, list[int]] = defaultdict(list)
        for at, action in enumerate(plan.actions):
            if name := host_of(action):
                self._changes[name].append(at)
            elif action.action_type == STOP:
                self._stops[str(action.input_parameters.get("resource_id"))].append(at)
        self._at_first = {
            name: host.record for name in self._changes if (host := cluster.host_named.get(name))
        }
        self._by_steps = bool(plan.actions) and all(move.parents is None for move in plan.moves)
        self._parents = self._graph() if plan.actions else {}
        self._children: defaultdict[Node, list[Node]] = defaultdict(list)
        for node, parents in self._parents.items():
            for parent in parents:
                self._children[parent].append(node)
        self._relatives: dict[int, tuple[set[Node], set[Node]]] = {}

    def prepare(self, position: int) -> None:
        """Put the move's guest and destination into the state in which it may find them."""
        cluster, move = self._cluster, self._plan.moves[position]
        if record := self._at_first.get(move.destination):
            changes = self._changes[move.destination]
            surely = [at for at in changes if self._precedes(at, position)]
            maybe = [at for at in changes if at not in surely and not self._follows(at, position)]
            actions = self._plan.actions
            surely.sort(key=lambda at: len(self._related(at)[0]))
            maybe = [
                at for at in maybe if actions[at].input_parameters["state"] in ("disabled", "off")
            ]
            for at in surely + maybe:
                record = host_after(record, actions[at])
            cluster.amend(cluster.host_named[move.destination], record)
        stops = self._stops.get(move.instance)
        if not stops or move.instance not in cluster.instances:
            return
        if not all(self._follows(at, position) for at in stops):
            cluster.restate(stopped(cluster.instances[move.instance]))

    def _precedes(self, action: int, move: int) -> bool:
        """Moves that name no parents come after every action that waits for no move."""
        earlier, later = self._related(action)
        is_free = self._by_steps and all(kind == "action" for kind, _ in earlier)
        return is_free or ("move", move) in later

    def _follows(self, action: int, move: int) -> bool:
        return ("move", move) in self._related(action)[0]

    def _related(self, action: int) -> tuple[set[Node], set[Node]]:
        if action not in self._relatives:
            node = "action", action
            self._relatives[action] = _reached(node, self._parents), _reached(node, self._children)
        return self._relatives[action]

    def _graph(self) -> dict[Node, list[Node]]:
        plan = self._plan
        nodes: dict[str | None, Node] = {}
        wanted: dict[Node, Sequence[str]] = {}
        kinds: dict[str, Sequence[Action | Move]] = {"action": plan.actions, "move": plan.moves}
        for kind, records in kinds.items():
            for at, record in enumerate(records):
                nodes[record.id or f"{kind}-{at + 1}"] = kind, at
                wanted[kind, at] = record.parents or ()
        parents = {node: [nodes[i] for i in ids if i in nodes] for node, ids in wanted.items()}
        if self._by_steps:
            for number, step in enumerate(plan.steps()):
                parents["step", number] = [("move", at) for at in step]
                for at in step:
                    parents["move", at] = [("step", number - 1)] if number else []
        return parents


def _reached(start: Node, links: Mapping[Node, list[Node]]) -> set[Node]:
    found: set[Node] = set()
    waiting = [start]
    while waiting:
        fresh = [node for node in links.get(waiting.pop(), ()) if node not in found]
        found.update(fresh)
        waiting += fresh
    return found
