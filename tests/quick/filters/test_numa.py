"""A NUMA guest moves where the facts show that it fits, and elsewhere the missing fact is named."""

import pytest
from msgspec.structs import replace

from tests.quick.filters.verdicts import refusals, refused
from tests.support.applying import Bench, move, plan_of
from tests.support.clouds import Cloud
from tests.support.numa import HUGE, PINNED, numa_host, pinned
from tests.support.planning import checked_plan, moves
from tests.support.sandbox import Paused
from trimtab.anonymize.snapshot import anonymized
from trimtab.api import check_plan, explain
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.numa_layouts import layout_from
from trimtab.failover.check import check_failover
from trimtab.filters.numa import NumaFit
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import GuestNode, NumaLayout


def pair(specs=PINNED, vcpus=4, gib=2, guest=None, **host):
    cloud = Cloud().host("a", **numa_host()).host("b", **numa_host(**host))
    return cloud.guest("vm", "a", vcpus=vcpus, gib=gib, specs=specs, **guest or {})


def unlike_nodes(memory):
    sizes = {"hw:numa_cpus.0": "0", "hw:numa_cpus.1": "1-3", "hw:numa_mem.0": "1024"}
    return PINNED | {"hw:numa_nodes": "2", "hw:numa_mem.1": memory} | sizes


LARGE = {"hw:mem_page_size": "large"}
NO_MEMORY = {"vcpus": 6, "by_node": False}
CASES = {
    "pinned": (pair(), None, ""),
    "one node needs no collector": (pair(nodes=1, dedicated=4, by_node=False), None, ""),
    "nodes of unlike sizes": (pair(unlike_nodes("1024")), None, ""),
    "huge pages": (pair(HUGE, huge_gib=4, dedicated=0), None, ""),
    "more CPUs than a node has": (pair(vcpus=9), "numa", "9 dedicated CPUs"),
    "too few nodes": (pair({"hw:numa_nodes": "4"}), "numa", "the host has 2"),
    "no huge pages": (pair(HUGE), "numa", "the host has none"),
    "pages on two nodes": (pair(HUGE, huge_gib=2), "numa", "2,048 MB of huge pages"),
    "pages in other use": (pair(HUGE, huge_gib=4, free_gib=2), "unverified", "of huge pages"),
    "6 and 6, or 8 and 4": (pair(vcpus=7), "unverified", "how its CPUs are divided"),
    "no collector": (pair(**NO_MEMORY), "unverified", "meminfo_numa"),
    "no metrics": (pair(huge_gib=None), "unverified", "node_exporter"),
    "unknown page size": (pair(LARGE, huge_gib=8), "unverified", "present page size"),
    "another page size": (
        pair(LARGE, guest={"numa": {"host": "a", "page_size_kb": 2048}}, huge_gib=8),
        "unverified",
        "a live move must keep it",
    ),
    "cold, with any page size": (
        pair(LARGE, guest={"state": "stopped"}, huge_gib=8, dedicated=0),
        None,
        "",
    ),
    "nodes that do not add up": (pair(unlike_nodes("x")), "unverified", "cannot read"),
    "threads": (
        pair(PINNED | {"trait:HW_CPU_HYPERTHREADING": "required"}),
        "unverified",
        "sibling threads",
    ),
}


@pytest.mark.parametrize(("cloud", "code", "words"), CASES.values(), ids=CASES)
def test_the_verdict_and_its_reason(cloud, code, words):
    found = [each for each in refusals(cloud) if each.rule != "required_trait"]
    assert [each.rule for each in found] == ([code] if code else [])
    assert all(words in each.reason for each in found)
    opted_in = set(refused(cloud, allow_unverified=True)) - {"required_trait"}
    assert opted_in == ({"numa"} if code == "numa" else set())
    hidden = anonymized(cloud.snapshot()).snapshot
    assert len(explain(hidden, hidden.instances[0].id).accepted) == (code is None)


def test_the_layouts_of_the_other_guests_decide():
    def with_neighbours(*nodes):
        cloud = pair(vcpus=5, dedicated=16)
        for number, node in enumerate(nodes):
            cloud.guest(f"n{number}", "b", **pinned("b", node, 4))
        return cloud

    assert refused(with_neighbours(0, 0)) == []
    assert refused(with_neighbours(0, 1)) == ["numa"]
    cloud = with_neighbours(0, 0)
    cloud.data["instances"][-1]["numa"]["host"] = "a"  # It has moved since that was read.
    [refusal] = refusals(cloud)
    assert refusal.rule == "unverified" and "the NUMA nodes of n1" in refusal.reason


def test_a_verdict_is_not_kept_once_a_neighbours_layout_is_out_of_date():
    cloud = pair(vcpus=5, dedicated=16)
    for name in ("n0", "n1"):
        cloud.guest(name, "b", **pinned("b", 0, 4))
    cluster = Cluster(cloud.snapshot())
    fit, request, host = (
        NumaFit(cluster),
        cluster.request(cluster.instances["vm"]),
        cluster.hosts[1],
    )
    assert fit.refusals(request, host) == []
    cluster.settle(replace(cluster.instances["n1"], host="a"))
    cluster.move(cluster.instances["n1"], host)
    assert [each.rule for each in fit.refusals(request, host)] == ["unverified"]


def drained(*sizes):
    cloud = Cloud().host("A", **numa_host(dedicated=16)).host("B", **numa_host(dedicated=16))
    for number, vcpus in enumerate(sizes):
        cloud.guest(f"g{number}", "A", **pinned("A", number % 2, vcpus))
    return cloud


def test_a_plan_allows_for_any_node_that_nova_may_choose():
    """Nova may put two guests of 4 CPUs on different nodes, and then neither has 6 free."""
    snapshot = drained(4, 4, 6).snapshot()
    by_hand = plan_of(*(move(f"g{number}", "A", "B", step=number) for number in range(3)))
    [rejection] = check_plan(snapshot, by_hand)
    assert (rejection.position, rejection.refusals[0].rule) == (2, "unverified")
    plan = checked_plan(drained(4, 4, 4), "host_maintenance")
    assert [each.step for each in plan.moves] == [0, 1, 2] and not plan.unverified


@pytest.mark.parametrize(("nodes", "status"), [((0, 0), "done"), ((0, 1), "skipped")])
def test_the_applier_judges_the_fit_afresh_with_the_pools_of_the_plan(nodes, status):
    cloud = drained(5)
    plan = checked_plan(cloud, "host_maintenance")
    assert moves(plan) == [("g0", "B")]
    for host in cloud.data["hosts"]:
        del host["usage"]
    for number, node in enumerate(nodes):
        cloud.guest(f"new{number}", "B", **pinned("B", node, 4))
    assert Bench(cloud).apply(plan)["move-1"] == status


def test_layouts_are_read_only_for_the_guests_that_need_them(monkeypatch):
    cloud = drained(4).guest("neighbour", "B", **pinned("B", 1, 2))
    cloud.guest("plain", "B", numa=pinned("B", 0, 1)["numa"])  # The sandbox would show this one.
    snapshot = cloud.snapshot()
    expected = {guest.id: guest.numa for guest in snapshot.instances} | {"plain": None}
    with Paused(snapshot) as sandbox:
        for name, value in sandbox.variables.items():
            monkeypatch.setenv(name, value)
        real = RealCloud(connect(None))
        for reading in (real.snapshot(), real.snapshot(), real.part(["g0"], ["A", "B"])):
            assert {guest.id: guest.numa for guest in reading.instances} == expected
        assert not any(guest.numa for guest in real.part(["plain"], ["A", "B"]).instances)


def test_a_policy_may_hide_the_hosts_nodes():
    node = {"vcpu_set": [0, 1, 2], "siblings": [], "memory_mb": 512}
    shown = node | {"host_node": 1, "cpu_pinning": {"1": 7, "2": 9}}
    layout = NumaLayout("a", (GuestNode(1, 512, shared_vcpus=1, pinned_vcpus=2),), 2048)
    assert layout_from({"nodes": [shown], "pagesize_kb": 2048}, "a") == layout
    assert layout_from({"nodes": [node], "pagesize_kb": 2048}, "a") == replace(layout, nodes=())


@pytest.mark.parametrize(("sizes", "stranded"), [((4, 4, 4), 0), ((5, 5, 5), 1)])
def test_the_failover_check_counts_on_certain_fits_only(sizes, stranded):
    exposures = check_failover(drained(*sizes).snapshot())
    assert sum(len(each.stranded) for each in exposures) == stranded
