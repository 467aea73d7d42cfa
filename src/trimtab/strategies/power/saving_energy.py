"""Switch off the hosts that a consolidation freed, but keep spare hosts and failover."""

import math
from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from trimtab.model.host_state import HostState
from trimtab.model.plan import Action, Unresolved
from trimtab.model.power import FREED, OFF_FAILED, WAKE_FAILED, is_disabled_for, is_switched_off
from trimtab.planner.effects import power_action
from trimtab.planner.power import can_be_woken, into_service, why_not_empty
from trimtab.strategies.base import Proposal, Strategy
from trimtab.strategies.parameters import Parameters, about
from trimtab.strategies.power.failover_hosts import needed_for_failover
from trimtab.text import counted, listed


class SavingEnergyParameters(Parameters, frozen=True, kw_only=True):
    """The parameters of `saving_energy`."""

    min_free_hosts_num: Annotated[
        float,
        Meta(ge=0, le=10**6),
        about("How many spare hosts to keep. A spare host is empty, switched on and enabled."),
    ] = 1
    free_used_percent: Annotated[
        float,
        Meta(ge=0, le=10**6),
        about(
            "How many spare hosts to keep, as a percentage of the hosts that have guests. If "
            "`min_free_hosts_num` gives more, that applies."
        ),
    ] = 10.0
    keep_failover: Annotated[
        bool,
        about(
            "Keep enough hosts in service that, if one fails, its guests can restart on the others."
        ),
    ] = True


class SavingEnergy(Strategy[SavingEnergyParameters]):
    """Switch off the hosts that a consolidation freed, and wake some if spare hosts are short."""

    name = "saving_energy"
    goal = "saving_energy"
    parameters_type = SavingEnergyParameters
    minds_failover = True

    def propose(self) -> Proposal:
        hosts = [host for host in self.cluster.hosts if host.name in self.selection.hosts]
        empty = [host for host in hosts if not why_not_empty(host)]
        spare = [host for host in empty if host.record.in_service]
        freed = [h for h in empty if is_disabled_for(h.record, FREED) and h.record.state == "up"]
        # A host that is on is the cheaper one to put into service.
        reserve = _largest_first(freed) + _largest_first(h for h in empty if can_be_woken(h.record))
        for_failover = []
        if self.parameters.keep_failover and reserve:
            self.progress("checking failover")
            for_failover = needed_for_failover(
                self.cluster, reserve, self.parameters.failover_domain
            )
        wanted = self._spares_wanted(hosts)
        others = [host for host in reserve if host not in for_failover]
        kept = for_failover + others[: max(wanted - len(spare) - len(for_failover), 0)]
        proposal = Proposal("", actions=[a for host in kept for a in into_service(host.record)])
        off = [host for host in freed if host not in kept]
        if off and (suspect := _disabled_for(self.cluster.hosts, OFF_FAILED)):
            proposal.unresolved, off = [_after_failure(name) for name in suspect], []
        proposal.actions += _switching_off(off, proposal.actions)
        spares = len(spare) + len(kept)
        proposal.summary = _summary(off, kept, len(for_failover), spares, wanted)
        proposal.warnings = _warnings(hosts, spares - wanted if not kept else 0)
        return proposal

    def _spares_wanted(self, hosts: list[HostState]) -> int:
        given, in_use = self.parameters, sum(host.guest_count > 0 for host in hosts)
        share = round(in_use * given.free_used_percent / 100, 9)
        return math.ceil(max(given.min_free_hosts_num, share))


def _largest_first(hosts: Iterable[HostState]) -> list[HostState]:
    return sorted(hosts, key=lambda host: (-host.record.memory_mb, -host.record.vcpus, host.name))


def _disabled_for(hosts: Iterable[HostState], reason: str) -> list[str]:
    return [host.name for host in hosts if is_disabled_for(host.record, reason)]


def _switching_off(hosts: list[HostState], earlier: list[Action]) -> list[Action]:
    """No host goes off until those that are kept are in service."""
    parents = tuple(str(a.id) for a in earlier if a.input_parameters["state"] == "enabled")
    return [power_action(host.name, "off", parents) for host in hosts]


def _after_failure(host: str) -> Unresolved:
    return Unresolved(
        host=host,
        reason=f"Switching {host} off failed, so no other host is switched off.",
        next_step="Check that its BMC is its own. Then enable it, or give it another reason.",
    )


def _summary(
    off: list[HostState], kept: list[HostState], for_failover: int, spares: int, wanted: int
) -> str:
    def named(verb: str, hosts: list[HostState]) -> str:
        names = listed((host.name for host in hosts), 3)
        return f"The plan {verb} {counted(len(hosts), 'host')}: {names}." if hosts else ""

    sentences = [
        named("switches off", off) or "No host is switched off.",
        named("enables", [host for host in kept if not is_switched_off(host.record)]),
        named("wakes and enables", [host for host in kept if is_switched_off(host.record)]),
        f"Failover needs {for_failover:,} of these." if for_failover else "",
        f"That leaves {counted(spares, 'spare host')}. The parameters ask for {wanted:,}.",
    ]
    return " ".join(filter(None, sentences))


def _warnings(hosts: list[HostState], surplus: int) -> list[str]:
    warnings = []
    if surplus > 0:
        warnings.append(
            "Only a host that a consolidation has disabled is switched off. "
            "To free hosts, plan with vm_workload_consolidation."
        )
    if failed := _disabled_for(hosts, WAKE_FAILED):
        warnings.append(f"These hosts failed to wake, and are not chosen again: {listed(failed)}.")
    if up := [h.name for h in hosts if is_switched_off(h.record) and h.record.state == "up"]:
        warnings.append(
            f"These hosts were to be off but are up, and are left on: {listed(up)}. "
            "Someone switched them on, or a run was cut short."
        )
    return warnings
