"""Plan where the guests of dead hosts restart."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import NamedTuple

import msgspec
import numpy as np

from trimtab.audit.alerts import down_notices
from trimtab.audit.warnings import snapshot_warnings, soft_group_warnings
from trimtab.errors import InputError, PlanningError
from trimtab.failover.evacuation_rules import (
    STRATEGY,
    fence_refusal,
    forcing_command,
    forget_reset_moves,
    rejected_evacuations,
    state_refusal,
)
from trimtab.failover.evacuees import restart_rules
from trimtab.failover.local_disks import disk_fate, loss_warnings
from trimtab.failover.restarts import Failover
from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.model.actions import EVACUATE, Evacuate
from trimtab.model.cluster import Cluster
from trimtab.model.disk_stores import disk_stores
from trimtab.model.host_selector import select_hosts
from trimtab.model.plan import Action, Outcome, Plan, Unresolved
from trimtab.model.scope import Scope, Selection
from trimtab.model.snapshot import Instance, Snapshot
from trimtab.planner.effects import evacuation_as_move
from trimtab.text import counted, listed

_EXCLUDED = Refusal("excluded", "the scope leaves it out")
_IN_ERROR = Refusal("in_error", "it is in ERROR, so it is not known whether it should run")
_NEXT_STEPS = {
    "excluded": "Plan again without excluding it.",
    "in_error": "To start it on another host, plan again with --include-error.",
    "state": "To start it on another host, run `openstack server set --state active {id}`, and "
    "plan again. What was in its memory is lost.",
    "already_moving": "Wait for that to end. If it never does, make sure that no other host runs "
    "the guest. Then run `openstack server set --state error {id}`, and plan again with "
    "--include-error.",
    "task_state": "That task can end only when its host is back.",
    "unverified": "To leave that to Nova's scheduler, plan again with --allow-unverified.",
    "sriov_port": "To leave that to Nova's scheduler, plan again with --allow-unverified.",
    "encrypted_volume": "If trimtab's user may read the key, plan again with --allow-unverified.",
    "vtpm": "Bring its host back.",
    "ServerGroupAffinityFilter": "Bring its host back. Or delete its server group, which frees "
    "the members for good, and plan again.",
}
_USUAL_NEXT_STEP = "Make room on a host that the rules allow, or add such a host, and plan again."


class _Packing(NamedTuple):
    placed: list[tuple[Instance, int]]  # With a host's index, in an order that is legal.
    stranded: list[tuple[Instance, Refusal]]


def plan_evacuation(
    snapshot: Snapshot,
    selectors: Iterable[str],
    *,
    scope: Scope | None = None,
    allow_unverified: bool = False,
    include_error: bool = False,
) -> Plan:
    """The scope limits the destinations and the guests. Raises InputError."""
    cluster, hosts = Cluster(snapshot), select_hosts(snapshot, selectors)
    _require_fenced(cluster, hosts)
    forget_reset_moves(cluster)
    selection = Selection(scope or Scope(), cluster)
    held = _held_back(cluster, hosts, selection, include_error)
    packer = _Packer(snapshot, hosts, selection, [guest for guest, _ in held], allow_unverified)
    packing = packer.best()
    evacuations = _evacuations(cluster, packing)
    unresolved = [_unresolved(guest, why) for guest, why in (*packing.stranded, *held)]
    others = down_notices(cluster, cluster.host_named.keys() - set(hosts))
    plan = Plan(
        strategy=STRATEGY,
        outcome=_outcome(bool(evacuations), bool(unresolved)),
        summary=_summary(hosts, evacuations, len(unresolved)),
        cloud=snapshot.cloud,
        created_at=datetime.now(UTC).replace(microsecond=0),
        snapshot_taken_at=snapshot.taken_at,
        parameters={"dead_hosts": hosts, "include_error": include_error},
        scope=scope if scope != Scope() else None,
        rules=restart_rules(allow_unverified, snapshot.scheduler),
        moves=[],
        actions=_actions(cluster, evacuations),
        unresolved=unresolved,
        alerts=[alert for notice in others for alert in notice.alerts],
        warnings=[
            *loss_warnings(evacuations),
            *_zone_warnings(cluster, evacuations),
            *soft_group_warnings(cluster, map(evacuation_as_move, evacuations)),
            *(notice.warning for notice in others),
            *snapshot_warnings(snapshot),
            *selection.warnings,
        ],
    )
    if rejected := rejected_evacuations(FilterManager(Cluster(snapshot), plan.rules), plan):
        _, move, refusals = rejected[0]
        raise PlanningError(
            f"{move.instance} was to restart on {move.destination}, but {refusals[0]}. "
            "No plan was made. This is a fault in trimtab or in a filter."
        )
    return plan


def _require_fenced(cluster: Cluster, hosts: list[str]) -> None:
    records = [cluster.host_named[name].record for name in hosts]
    if up := [host.name for host in records if host.state == "up"]:
        raise InputError(
            f"{listed(up)} {'is' if len(up) == 1 else 'are'} up, and only a dead host can be "
            "evacuated. To empty a host that is up, use `trimtab drain`."
        )
    if unfenced := [host.name for host in records if fence_refusal(host)]:
        raise InputError(
            f"{listed(unfenced)} {'is' if len(unfenced) == 1 else 'are'} down, but not marked as "
            "forced down. Guests may still run there, and a second copy would corrupt their "
            "volumes. Make sure that the power is off. Then run "
            f"`{forcing_command(unfenced[0], down=True)}`, and read the cloud again."
        )


def _held_back(
    cluster: Cluster, hosts: list[str], selection: Selection, include_error: bool
) -> list[tuple[Instance, Refusal]]:
    """The guests for which no place is looked for."""
    held = []
    guests = {g.id: g for name in hosts for g in cluster.host_named[name].guests.values()}
    for guest in guests.values():
        why = _EXCLUDED if selection.excludes(guest) else state_refusal(cluster, guest)
        if why or (guest.state == "error" and not include_error):
            held.append((guest, why or _IN_ERROR))
    return held


class _Packer:
    """Runs the packer of the failover check for the guests of some hosts."""

    def __init__(
        self,
        snapshot: Snapshot,
        hosts: list[str],
        selection: Selection,
        staying: list[Instance],
        allow_unverified: bool,
    ) -> None:
        self._snapshot, self._allow_unverified = snapshot, allow_unverified
        self._staying = {guest.id for guest in staying}
        self._dead = [at for at, host in enumerate(snapshot.hosts) if host.name in hosts]
        self._closed = np.array([host.name not in selection.hosts for host in snapshot.hosts])

    def best(self) -> _Packing:
        """Spread out and within their zones, unless the check's own packing restarts more."""
        spread = self._pack(spread=True)
        if not spread.stranded:
            return spread
        return min(spread, self._pack(spread=False), key=lambda packing: len(packing.stranded))

    def _pack(self, *, spread: bool) -> _Packing:
        cluster, placed = Cluster(self._snapshot), []
        forget_reset_moves(cluster)
        zones = np.array([host.zone for host in cluster.hosts])
        for keeps_zone in (True, False) if spread else (False,):
            failover = Failover(
                cluster,
                allow_unverified=self._allow_unverified,
                staying=self._staying,
                spread=spread,
            )
            stranded = []
            for host in self._dead:
                failover.look((), closed=self._closed | (keeps_zone & (zones != zones[host])))
                restart = failover.evacuate(host)
                placed += restart.placed
                stranded += [(guest, failover.why_stranded(guest)) for guest in restart.stranded]
        return _Packing(placed, stranded)


def _evacuations(cluster: Cluster, packing: _Packing) -> list[Evacuate]:
    stores = disk_stores(cluster.hosts)
    return [
        Evacuate(
            resource_id=guest.id,
            resource_name=guest.label,
            source_node=guest.host,
            destination_node=cluster.hosts[at].name,
            instance_state="stopped" if guest.state == "stopped" else "active",
            local_disk=disk_fate(cluster.request(guest, "cold"), cluster.hosts[at], stores),
        )
        for guest, at in packing.placed
    ]


def _actions(cluster: Cluster, evacuations: Sequence[Evacuate]) -> list[Action]:
    """Guests that a hint ties together, and that go to one host, arrive in the order given."""
    earlier: dict[tuple[str, str], str] = {}  # The action's id, by guest and destination.
    actions = []
    for number, each in enumerate(evacuations, 1):
        partners = sorted(cluster.partners(cluster.instances[each.resource_id]))
        parents = (earlier.get((other, each.destination_node)) for other in partners)
        ident = earlier[each.resource_id, each.destination_node] = f"evacuate-{number}"
        inputs = msgspec.to_builtins(each)
        actions.append(Action(EVACUATE, inputs, ident, tuple(filter(None, parents))))
    return actions


def _unresolved(guest: Instance, why: Refusal) -> Unresolved:
    return Unresolved(
        host=guest.host,
        instance=guest.id,
        reason=f"{guest.label} stays on {guest.host}: {why.reason}.",
        next_step=_NEXT_STEPS.get(why.rule, _USUAL_NEXT_STEP).format(id=guest.id),
    )


def _outcome(has_actions: bool, leaves_guests: bool) -> Outcome:
    if has_actions:
        return "partial" if leaves_guests else "solved"
    return "blocked" if leaves_guests else "nothing_to_do"


def _summary(hosts: list[str], evacuations: Sequence[Evacuate], left: int) -> str:
    if not (total := len(evacuations) + left):
        return f"There is no guest on {listed(hosts)}."
    sentences = [
        f"The plan evacuates {len(evacuations):,} of {counted(total, 'guest')} "
        f"from {listed(hosts)}."
    ]
    if stopped := sum(each.instance_state == "stopped" for each in evacuations):
        sentences.append(f"{counted(stopped, 'guest stays', 'guests stay')} stopped.")
    if risky := sum(each.local_disk != "kept" for each in evacuations):
        sentences.append(f"{counted(risky, 'guest')} may lose data on a local disk.")
    return " ".join(sentences)


def _zone_warnings(cluster: Cluster, evacuations: Sequence[Evacuate]) -> list[str]:
    named = cluster.host_named
    leaving = [
        each.resource_name
        for each in evacuations
        if named[each.source_node].zone != named[each.destination_node].zone
    ]
    if not leaving:
        return []
    return [
        f"The plan takes {counted(len(leaving), 'guest')} to another availability zone: "
        f"{listed(leaving)}. To forbid that, plan with --zone."
    ]
