"""Move the guests that keep their neighbors waiting for a CPU."""

import numpy as np

from trimtab.errors import MetricsError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.measures import CPU, RAM, measure
from trimtab.load.steal import Contention, contention
from trimtab.model.plan import Unresolved
from trimtab.model.priority import DEFAULT_PRIORITY, PRIORITY_KEY, is_priority
from trimtab.search.constraints import Limit
from trimtab.search.goals.steal import Steal
from trimtab.search.objective import TOLERANCE, Objective
from trimtab.search.terms.least_loaded import LeastLoaded
from trimtab.strategies.base import MetricsWanted, Proposal
from trimtab.strategies.noisy.parameters import NoisyParameters
from trimtab.strategies.noisy.reasons import Reasons
from trimtab.strategies.parameters import without_effect
from trimtab.strategies.searching import Searching, host_loads, percents
from trimtab.strategies.wording.load_warnings import load_warnings
from trimtab.text import counted, listed


class NoisyNeighbor(Searching[NoisyParameters]):
    """Move the guests that keep their neighbors waiting for a CPU."""

    name = goal = "noisy_neighbor"
    parameters_type = NoisyParameters
    works_in_parts = True

    @classmethod
    def metrics_wanted(cls, parameters: NoisyParameters) -> MetricsWanted:
        return MetricsWanted(("cpu",), parameters.period, parameters.granularity)

    def propose(self) -> Proposal:
        given, table, found = self.parameters, self.table, contention(self.table)
        unknown = self._without_steal(found)
        waits = (found.steal > given.steal_threshold + TOLERANCE) & self.in_service[table.host]
        suffering = waits & ~found.apart
        troubled = np.bincount(table.host, suffering, len(self.in_service)) > 0
        settled = np.array([not host.unsettled for host in self.cluster.hosts], bool)
        helpable = suffering & (settled & (found.busy_percents >= given.ceiling))[table.host]

        limits = self._limits()
        state = self.new_state(limits, self.in_service & ~troubled, may_displace=False)
        cost = self.cost(state)
        goal = Steal(state, cost, found, helpable, given.steal_threshold, given.min_gain)
        least_loaded = [LeastLoaded(state, found.load, given.ceiling)]
        preferences = [*self.preferences(state, limits[:1]), least_loaded]
        steps = self.solve(Objective(goal, cost, preferences)).steps

        left = self._still_suffering(goal, suffering & ~helpable)
        before, after = percents(state, found.load)
        reasons = Reasons(goal, given, after, self.refusals)
        counts = int(suffering.sum()), sum(map(len, left.values()))
        warnings = without_effect(given, "cache_threshold")
        for limit in limits if suffering.any() else ():
            warnings += load_warnings(table, limit.load, self.in_service, picks=False)
        return Proposal(
            self._summary(len(steps), *counts, is_sure=not (unknown.any() or waits.any())),
            moves=self.relocations(steps, reasons.why_moved),
            unresolved=[
                Unresolved(host=state.hosts[host].name, reason=reasons.why_unrelieved(host, steal))
                for host, steal in left.items()
            ],
            warnings=warnings + self._doubts(unknown, waits & found.apart, troubled[table.host]),
            metric=CPU,
            loads=host_loads(state, before, after, sorted({*left, *state.touched()})),
            efficacy={"instance_migrations_count": len(steps)},
        )

    def _without_steal(self, found: Contention) -> Mask:
        """The running guests that have no reading. Raises MetricsError if all are such."""
        running = np.array([guest.state == "active" for guest in self.table.guests], bool)
        running &= self.in_service[self.table.host]
        unknown: Mask = running & np.isnan(found.steal)
        if running.any() and unknown[running].all():
            raise MetricsError(
                "no running guest has a reading of CPU steal, so nothing shows who suffers. Steal "
                "comes from Prometheus with [prometheus] series = libvirt, if the exporter has "
                "libvirt_domain_vcpu_delay_seconds_total. Without it, use workload_balance. "
                "To try noisy_neighbor on a made-up cloud, run `trimtab demo --noisy`."
            )
        return unknown

    def _limits(self) -> list[Limit]:
        """That of CPU is first."""
        given, ram = self.parameters, measure(self.table, RAM)
        limits = [Limit(measure(self.table, CPU), given.ceiling)]
        return [*limits, Limit(ram, given.ram_ceiling)] if given.ram_ceiling else limits

    def _still_suffering(self, goal: Steal, beyond_help: Mask) -> dict[int, dict[int, float]]:
        """By host and row, the steal that stays over the threshold."""
        most = goal.threshold + TOLERANCE
        left = {
            host: {row: steal for row, steal in goal.steal_after(host).items() if steal > most}
            for host in goal.worst_hosts()
        }
        for row in np.flatnonzero(beyond_help).tolist():
            left.setdefault(self.table.host.item(row), {})[row] = goal.contention.steal.item(row)
        return left

    def _summary(self, moves: int, before: int, after: int, *, is_sure: bool) -> str:
        level = f"{self.parameters.steal_threshold:g}% steal"
        if not before and is_sure:
            return f"No guest in the scope has over {level}."
        if not before:
            return f"No guest is known to have over {level} because of its neighbors."
        opening = f"{counted(before, 'guest')} {'has' if before == 1 else 'have'} over {level}"
        if not moves:
            return f"{opening}, and no move was found that helps."
        relieved = f"{before - after:,} of them" if after else "them all" if before > 1 else "it"
        return f"{opening}. {counted(moves, 'move')} should bring {relieved} under that."

    def _doubts(self, unknown: Mask, apart: Mask, involved: Mask) -> list[str]:
        guests, garbled = self.table.guests, np.zeros_like(involved)
        for row in np.flatnonzero(involved).tolist():
            garbled[row] = not is_priority(guests[row].metadata.get(PRIORITY_KEY, "0"))
        sentences = (
            (unknown, "No reading of CPU steal for {}, so more guests may suffer."),
            (apart, "Steal is high for {} with pinned vCPUs or a CPU quota. No move helps that."),
            (
                garbled,
                f"{PRIORITY_KEY} is not a whole number for {{}}; {DEFAULT_PRIORITY} is used.",
            ),
        )
        warnings = []
        for which, sentence in sentences:
            if labels := [guests[row].label for row in np.flatnonzero(which).tolist()]:
                named = f"{counted(len(labels), 'guest')} ({listed(labels, 3)})"
                warnings.append(sentence.format(named))
        return warnings
