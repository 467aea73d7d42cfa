"""What the search relies on in every term and goal, checked on random clouds.

A new term needs one line in `CASES`.
"""

import pkgutil
import random
from functools import cache
from importlib import import_module

import msgspec
import numpy as np
import pytest

import trimtab.search
from tests.support import random_clouds
from tests.support.search_states import state_of
from trimtab.filters.policies.spreading import KeepSpread
from trimtab.load.forecast import Forecast
from trimtab.load.history import load_stats
from trimtab.load.measures import CPU, RAM
from trimtab.load.profiles import UNKNOWN, HourlyLoads, show_hourly_loads
from trimtab.load.steal import contention
from trimtab.model.host_facts import Cpu, Membership
from trimtab.model.snapshot import Aggregate, Snapshot
from trimtab.model.tenants import Spread
from trimtab.search.goals.expected_overload import ExpectedOverload, HostForecast
from trimtab.search.goals.hosts_in_use import HostsInUse, HostsToEmpty
from trimtab.search.goals.imbalance import BalanceTarget, Imbalance
from trimtab.search.goals.missing_slots import MissingSlots
from trimtab.search.goals.must_leave import MustLeave
from trimtab.search.goals.overload import Overload
from trimtab.search.goals.shared_domains import SharedDomains
from trimtab.search.goals.steal import Steal
from trimtab.search.goals.unkept_soft_groups import UnkeptSoftGroups
from trimtab.search.goals.violations import Violations
from trimtab.search.objective import Cost, Goal, Term
from trimtab.search.slots import FlavorSlots
from trimtab.search.terms.host_preferences import FailedRoutes, OneWayMoves, PreferredHosts
from trimtab.search.terms.least_loaded import LeastLoaded
from trimtab.search.terms.migration_cost import MigrationCost
from trimtab.search.terms.peak_risk import PeakRisk
from trimtab.search.terms.soft_groups import SoftGroups
from trimtab.search.terms.strain import Strain

# Each line makes one term for a state. A class may have several lines.
CASES = [
    lambda state: expected_overload(state),
    lambda state: FailedRoutes(state),
    lambda state: HostsInUse(state, state.open.copy(), keep_failover=False),
    lambda state: HostsToEmpty(state, [0, 1, 2, 3]),
    lambda state: Imbalance(state, balance_targets(state), state.open.copy()),
    lambda state: LeastLoaded(state, cpu(state).load, 60),
    lambda state: MigrationCost(state, "moves"),
    lambda state: MigrationCost(state, "ram"),
    lambda state: MigrationCost(state, "data"),
    lambda state: missing_slots(state),
    lambda state: MustLeave(state, [state.movable_from(0), state.movable_from(1)]),
    lambda state: one_way_moves(state),
    lambda state: overload(state),
    lambda state: PeakRisk(state, cpu(state), cpu_stats(state)),
    lambda state: PreferredHosts(state, np.arange(len(state.hosts)) % 3.0),
    lambda state: shared_domains(state),
    lambda state: SoftGroups(state),
    lambda state: steal(state),
    lambda state: Strain(state, cpu(state).load, 3 * cpu(state).load.high, peaks=False),
    lambda state: UnkeptSoftGroups(state, groups(state), [cpu(state)]),
    lambda state: Violations(state, MigrationCost(state, "moves"), state.open, groups(state)),
]
SEEDS = range(15, 25)


def one_way_moves(state):
    """The hosts get three generations of CPU."""
    for host in state.hosts:
        host.cpu = Cpu({"features": ["sse", "avx", "amx"][: 1 + host.index % 3]})
    return OneWayMoves(state)


def shared_domains(state):
    """Three racks. The first host is in two of them, and the last in none."""
    for host in state.hosts[:-1]:
        rack = Aggregate("rack", metadata={"rack": str(host.index % 3) if host.index else "0,1"})
        host.membership = Membership((*host.membership.aggregates, rack), host.zone)
    projects = {guest.project_id for guest in state.table.guests} - {None}
    return SharedDomains(state, KeepSpread(state.cluster, Spread("rack", tuple(sorted(projects)))))


def cpu(state):
    """The state's limit on CPU."""
    return state.constraints.limits[0]


def cpu_stats(state):
    return load_stats(state.table, cpu(state).load)


def groups(state):
    return state.cluster.snapshot.server_groups


def balance_targets(state):
    limits = state.constraints.limits
    return [BalanceTarget(each.load, 0.05, 1 + at) for at, each in enumerate(limits)]


def overload(state):
    cost = MigrationCost(state, "moves")
    return Overload(state, cost, state.constraints.limits, state.open.copy(), 1.0)


def missing_slots(state):
    sizes = ({"VCPU": 1, "MEMORY_MB": 16384}, {"VCPU": 9, "MEMORY_MB": 512})
    flavors = [FlavorSlots(state, size, state.open, 1 + at) for at, size in enumerate(sizes)]
    return MissingSlots(state, MigrationCost(state, "moves"), flavors)


def steal(state):
    found = contention(state.table)
    return Steal(state, MigrationCost(state, "moves"), found, found.steal > 3, 3, 1.0)


def expected_overload(state):
    """The guests have 30 hours of random load, some of it unknown."""
    goal, count = overload(state), len(state.table.guests)
    codes = np.random.default_rng(0).choice(np.uint8([0, 40, 200, UNKNOWN]), (count, 30))
    show_hourly_loads(state.table, CPU, HourlyLoads(500_000, codes))
    forecasts = [HostForecast(state, it, Forecast(state.table, it.load)) for it in goal.thresholds]
    return ExpectedOverload(goal, forecasts, np.ones(count), None)


@cache
def cloud(seed):
    """It has peaks, gaps in its samples, server groups, failed migrations and an empty host."""
    rng = random.Random(seed)
    rules = [random_clouds.soft_groups, random_clouds.anti_affinity, random_clouds.affinity]
    data = random_clouds.random_cloud(seed, 7, 26, rules + rng.sample(random_clouds.RULES, 2))
    names = [host["name"] for host in data["hosts"]]
    for guest in data["instances"]:
        guest["host"] = guest["host"].replace("host-3", "host-4")
        usage = guest["usage"]
        usage["cpu_percent_peak"] = min(100, usage["cpu_percent"] * rng.uniform(1, 3))
        usage["cpu_steal_percent"] = usage["cpu_percent"] / 3
    rng.choice(data["instances"])["usage"] = {}
    data["migrations"] = [
        {"instance": g["id"], "source": g["host"], "destination": host, "status": "error"}
        for g, host in zip(data["instances"], rng.sample(names, 4), strict=False)
    ]
    return msgspec.convert(data, Snapshot)


def new_state(seed):
    return state_of(cloud(seed), {CPU: 45, RAM: 45})


def possible_moves(make, seed):
    """Yields the term, a guest on its source and the hosts that would take it, as guests move."""
    state, rng = new_state(seed), random.Random(seed)
    term = make(state)
    guests = [guest for host in range(len(state.hosts)) for guest in state.movable_from(host)]
    for guest in rng.choices(guests, k=25):
        state.revert(guest)
        roomy = state.with_room(guest, state.candidates(guest)).tolist()
        if hosts := [host for host in roomy if state.confirms(guest, host)]:
            yield term, guest, np.array(hosts)
            state.assign(guest, rng.choice(hosts))


def changes_in_value(term, guest, hosts):
    state, before, changes = term.state, term.value(), []
    mark = state.mark()
    for host in hosts.tolist():  # From the second on, the guest goes from one host to the next.
        state.assign(guest, host)
        changes.append(term.value() - before)
    state.undo(mark)
    assert term.value() == pytest.approx(before, rel=1e-9, abs=1e-7), "undo changed the value"
    return changes


def is_left_open(term, host):
    """A search that empties hosts closes each one that is empty."""
    return bool(term.state.hosts[host].guests) or not isinstance(term, HostsToEmpty)


def class_of(make):
    return type(make(new_state(0)))


def subclasses(parent):
    return {each for child in parent.__subclasses__() for each in (child, *subclasses(child))}


def test_every_term_has_a_case():
    for module in pkgutil.walk_packages(trimtab.search.__path__, "trimtab.search."):
        if ".annealing." not in module.name:  # It has no term, and Numba is slow to import.
            import_module(module.name)
    shipped = {each for each in subclasses(Term) if each.__module__.startswith("trimtab.")}
    missing = shipped - {Goal, Cost} - set(map(class_of, CASES))
    assert not missing, f"add a line to CASES in {__file__}"


@pytest.mark.parametrize("make", CASES, ids=lambda make: class_of(make).__name__)
def test_a_term_keeps_its_promises(make):
    has_changed = False
    for seed in SEEDS:
        for term, guest, hosts in possible_moves(make, seed):
            changes = changes_in_value(term, guest, hosts)
            has_changed |= any(abs(change) > 1e-6 for change in changes)
            noise = 1e-7 + 1e-12 * abs(term.value())
            if not term.applies_to(guest):
                assert changes == pytest.approx([0] * len(hosts), abs=noise), "applies_to"
                continue
            deltas = term.delta(guest, hosts)
            assert deltas.tolist() == pytest.approx(changes, abs=noise), "delta"
            if not term.ranks_destinations:
                is_open = [is_left_open(term, host) for host in hosts.tolist()]
                assert np.allclose(deltas[is_open], deltas[is_open][:1]), "ranks_destinations"
            if not isinstance(term, Goal):  # The search never asks a goal.
                least = term.least_deltas(guest.source, np.array([guest.row])).item()
                assert least <= deltas.min() + noise, "least_deltas"
    assert has_changed, "no move changed the value, so the case shows nothing"
