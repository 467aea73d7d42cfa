"""Pinned guests load the dedicated cores, and huge pages are never free RAM."""

import pytest

from tests.quick.filters.verdicts import refused
from tests.support.clouds import Cloud
from tests.support.numa import HUGE, PINNED, numa_host, pinned
from tests.support.planning import OFF_A, checked_plan, moves
from trimtab.queries.topology import topology

DEDICATED = {"inventories": {"PCPU": {"total": 48}}}


def figures(cloud):
    host = topology(cloud.snapshot()).hosts[0]
    return host.cpu_percent, host.dedicated_cpu_percent, host.ram_percent


def test_busy_pinned_guests_do_not_drive_the_others_away():
    cloud = Cloud().host("A", **DEDICATED).host("B").guest("s1", "A", 1).guest("s2", "A", 1)
    cloud.guest("pinned", "A", 24, specs=PINNED)
    assert figures(cloud)[:2] == (12.5, 50)
    plan = checked_plan(cloud, "workload_balance", threshold=80)
    assert (plan.moves, plan.unresolved, plan.alerts) == ([], [], [])


def test_a_mixed_guest_loads_both_and_a_host_without_pcpu_has_one_load():
    mixed = {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "^0-3"}
    assert figures(Cloud().host("A", **DEDICATED).guest("g", "A", 16, specs=mixed))[:2] == (25, 25)
    assert figures(Cloud("A").guest("g", "A", 8, specs=PINNED))[:2] == (50, None)


def test_busy_dedicated_cores_are_named():
    cloud = Cloud().host("A", vcpus=0, **DEDICATED).host("B").guest("g", "A", 48, specs=PINNED)
    plan = checked_plan(cloud, "workload_balance", threshold=80)
    assert "The dedicated cores of 1 host are over 80%: A (100.0%)." in plan.summary


def test_only_shared_guests_leave_hot_shared_cores():
    cloud = Cloud().host("A", **numa_host()).host("B", **numa_host())
    cloud.guest("pinned", "A", 4, **pinned("A", 0, 4)).guest("s1", "A", 2).guest("s2", "A", 1)
    assert moves(checked_plan(cloud, "workload_balance")) in ([("s1", "B")], [("s2", "B")])


def test_a_pinned_guest_may_join_busy_shared_cores():
    cloud = Cloud().host("A", **numa_host()).host("B", **numa_host())
    cloud.guest("pinned", "A", 4, **pinned("A", 0, 4)).guest("shared", "B", 4, locked=True)
    assert moves(checked_plan(cloud, "vm_workload_consolidation")) == [("pinned", "B")]


def with_a_huge_guest(**host):
    cloud = Cloud().host("B", **host).guest("huge", "B", gib=32, used_gib=0.15, specs=HUGE)
    return cloud.host("A").guest("vm", "A", gib=24, used_gib=12)


def test_with_unknown_pools_a_huge_page_guest_counts_in_full_and_its_host_is_avoided():
    cloud = with_a_huge_guest()
    assert figures(cloud)[2] == 50
    assert moves(checked_plan(cloud, "host_maintenance")) == []
    opted_in = checked_plan(cloud, "host_maintenance", enter_special_pools=True)
    assert moves(opted_in) == [("vm", "B")]


@pytest.mark.parametrize(("huge_gib", "codes"), [(40, []), (48, ["huge_pages"])])
def test_ordinary_guests_must_fit_beside_the_pool(huge_gib, codes):
    cloud = with_a_huge_guest(**numa_host(dedicated=0, huge_gib=huge_gib))
    assert figures(cloud)[2] == 0
    assert refused(cloud, host="B", allow_unverified=True) == codes
    assert bool(checked_plan(cloud, "host_maintenance").moves) == (not codes)


def test_ram_load_is_of_the_memory_outside_an_idle_pool():
    cloud = Cloud().host("A", **numa_host(huge_gib=48)).guest("vm", "A", gib=16, used_gib=12)
    assert figures(cloud)[2] == 75


@pytest.mark.parametrize("strategy", OFF_A)
def test_every_strategy_copes_with_hosts_that_have_no_shared_core(strategy):
    cloud = Cloud()
    for name in "ABC":
        cloud.host(name, **numa_host(dedicated=16, huge_gib=32))
        cloud.guest(f"on-{name}", name, None if name == "B" else 2, **pinned(name, 0, 2))
    cloud.host("D").guest("plain", "D", 1)
    plan = checked_plan(cloud, strategy)
    assert all(0 <= figure <= 100 for each in plan.loads for figure in (each.before, each.after))
