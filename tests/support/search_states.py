"""The search engine's state for a snapshot, with no strategy around it."""

import numpy as np

from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import FilterManager
from trimtab.load.guest_table import GuestTable
from trimtab.load.measures import measure
from trimtab.model.cluster import Cluster
from trimtab.search.constraints import Constraints, Limit
from trimtab.search.state import Assignment


def state_of(snapshot, limits=None, **constraints):
    """`limits` has a percentage for each metric that is limited."""
    cluster = Cluster(snapshot)
    manager, table = FilterManager(cluster), GuestTable(cluster)
    in_service = np.array([host.record.in_service for host in cluster.hosts])
    limits = [Limit(measure(table, name), most) for name, most in (limits or {}).items()]
    index = FeasibilityIndex(manager, in_service)
    return Assignment(
        table, Constraints(manager, index, lambda _: [], in_service, limits, **constraints)
    )
