"""Warnings of what a production cloud may do differently, and no API shows."""

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.audit.warnings import snapshot_warnings
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings

CEPH = 300_000


def drained(snapshot, **given):
    plan = make_plan(snapshot, "host_maintenance", {"maintenance_node": "a", **given})
    assert plan.moves
    return " ".join(plan.warnings)


@pytest.mark.parametrize(
    ("hosts", "words"),
    [
        ([{"disk_gb": 2 * CEPH}] * 2, "2 hosts each report 600,000 GB"),
        ([{}], "1 host another size"),
        ([{"disk_gb": CEPH}], None),
        ([{"storage_domain": "local"}], None),
        ([{"cell": "other"}], None),
        ([{"disk_gb": CEPH - 1, "state": "down"}], None),
    ],
)
def test_several_disk_stores_that_nobody_has_listed(hosts, words):
    cloud = Cloud().host("a", disk_gb=CEPH).host("b", disk_gb=CEPH)
    for number, fields in enumerate(hosts):
        cloud.host(f"other-{number}", **fields)
    warnings = snapshot_warnings(cloud.snapshot())
    assert [words in text and "[storage_domains]" in text for text in warnings] == [True] * bool(
        words
    )


def test_local_disks_of_several_sizes_are_no_cause():
    assert not snapshot_warnings(Cloud("a", "b").host("c", disk_gb=8000).snapshot())


@pytest.mark.parametrize(
    ("stated", "words"), [(None, "may be false"), (False, "is false"), (True, "")]
)
def test_a_move_between_zones_names_cross_az_attach(stated, words):
    cloud = Cloud("a", "b", cross_az_attach=stated).zone("east", "a").zone("west", "b")
    warning = drained(cloud.guest("vm", "a").snapshot(), cross_zones=True)
    assert f"cross_az_attach {words}" in warning if words else not warning


@pytest.mark.parametrize(("residents", "is_over"), [(49, False), (50, True)])
def test_more_guests_than_a_usual_filter_allows_if_the_filters_are_unknown(residents, is_over):
    cloud = Cloud("a").host("b", gib=256).guest("vm", "a")
    for number in range(residents):
        cloud.guest(f"resident-{number}", "b")
    assumed = configured(cloud.snapshot(), Settings(), fresh=True)
    assert ("more than 50 guests on b" in drained(assumed)) == is_over
    assert not drained(cloud.snapshot())


def sets(first, second):
    return [{"hosts": [h], "cpu_shared_set": s} for h, s in (("a", first), ("b", second))]


@pytest.mark.parametrize(
    ("version", "pinned", "options", "state", "warns"),
    [
        ("2.96", (8, 4), [], "active", True),
        ("2.96", (0, 4), [], "active", True),
        ("2.96", (8, 8), [], "active", False),
        ("2.96", (8, 8), sets("0-15", "8-23"), "active", True),
        ("2.96", (8, 4), sets("0-7, 9", "0-7,9"), "active", False),
        ("2.96", (8, 4), [], "stopped", False),
        ("2.100", (8, 4), [], "active", False),
    ],
)
def test_an_old_nova_keeps_a_guests_cpu_numbers(version, pinned, options, state, warns):
    cloud = Cloud(compute_hosts=options)
    for name, total in zip("ab", pinned, strict=True):
        cloud.host(name, inventories={"PCPU": {"total": total}} if total else {})
    snapshot = replace(cloud.guest("vm", "a", state=state).snapshot(), microversion=version)
    assert ("another cpu_shared_set: b" in drained(snapshot)) == warns
