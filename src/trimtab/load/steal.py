"""How long guests wait for a CPU, and how that changes when a neighbor leaves."""

from typing import NamedTuple

import numpy as np

from trimtab.filters.feasible_hosts import Mask
from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.measures import CPU, Load, measure
from trimtab.model.demand import Demand


class Contention(NamedTuple):
    """What guests want of each host's CPUs, and what they get. Amounts are those of `load`."""

    load: Load
    steal: Floats  # For each guest, in percent of its vCPUs. NaN is unknown.
    apart: Mask  # Guests whose steal no neighbor causes: they are pinned, or have a CPU quota.
    amounts: Floats  # For each guest: what its leaving frees.
    wanted: Floats  # For each host, with its overhead.
    given: Floats  # The same, without the waiting.

    @property
    def busy_percents(self) -> Floats:
        """For each host, the CPU that is known to be in use."""
        return self.given / np.maximum(self.load.size, 1e-9)

    def share_left(self, host: int, freed: Floats | float) -> Floats:
        """The share of its guests' steal that remains when this much has left a host.

        The host is taken to give as much CPU as it gave, so guests wait for the rest.
        """
        wanted, given = self.wanted.item(host), self.given.item(host)
        if wanted <= given:
            return np.ones_like(freed, float)
        still_wanted = np.maximum(wanted - np.asarray(freed), max(given, 1e-9))
        share: Floats = (1 - given / still_wanted) / (1 - given / wanted)
        return share


def contention(table: GuestTable) -> Contention:
    load = measure(table, CPU)
    steal = np.minimum(table.usage("cpu_steal_percent"), table.usage("cpu_percent"))
    steal = np.where(load.unknown, np.nan, steal)
    waiting = np.nan_to_num(steal) * load.scale
    has_quota = table.column(_has_quota) > 0
    apart = has_quota if load.set_apart is None else has_quota | load.set_apart
    amounts = load.low - waiting * has_quota  # It would not get more on any host.
    wanted, given = (table.per_host(each) + load.overhead for each in (amounts, load.low - waiting))
    return Contention(load, steal, apart, amounts, wanted, given)


def _has_quota(demand: Demand) -> bool:
    """Linux counts the time that a quota holds a guest back as waiting."""
    quota = demand.flavor.extra_specs.get("quota:cpu_quota", "0").strip()
    return not quota.startswith("-") and bool(quota.strip("0"))
