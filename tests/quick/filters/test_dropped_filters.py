"""The filters that Nova no longer has, and that the referee therefore cannot judge."""

import pytest

from tests.quick.filters.verdicts import refusals, refused
from tests.support.clouds import Cloud

# Placement is told that the guests need nothing, so that only the filter counts.
FREE = {"resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}
# The filter's word, the host's total and ratio, and what each guest takes.
RESOURCES = [
    ("Core", "vcpus", "cpu_allocation_ratio", 4),
    ("Ram", "memory_mb", "ram_allocation_ratio", 2048),
    ("Disk", "disk_gb", "disk_allocation_ratio", 10),
]


def with_one_resident(name, **host):
    cloud = Cloud("a", "b", filters=[name])
    cloud.data["hosts"][1] |= host
    return cloud.guest("vm", "a", vcpus=4, specs=FREE).guest("resident", "b", vcpus=4, specs=FREE)


@pytest.mark.parametrize(("word", "total", "ratio", "size"), RESOURCES)
@pytest.mark.parametrize("form", ["", "Aggregate"])
@pytest.mark.parametrize(
    ("guests_worth", "overcommit", "reserved", "fits"),
    [
        (2, 1.0, 0, True),
        (2, 1.0, 1, False),
        (2, 0.99, 0, False),
        (1, 2.0, 0, True),
        (1, 2.0, 1, False),
        (0.5, 16.0, 0, False),  # A guest is not overcommitted against itself.
    ],
)
def test_by_ratio(word, total, ratio, size, form, guests_worth, overcommit, reserved, fits):
    name = f"{form}{word}Filter"
    host = {total: int(size * guests_worth), ratio: overcommit, "reserved": {total: reserved}}
    assert refused(with_one_resident(name, **host)) == ([] if fits else [name])


@pytest.mark.parametrize(("word", "total", "ratio", "size"), RESOURCES)
@pytest.mark.parametrize(
    ("own", "values", "fits"),
    [
        (1.0, ["2"], True),
        (2.0, ["1.5"], False),
        (2.0, ["8", "1.5"], False),
        (2.0, ["lots", "1.5"], True),  # One bad value discards them all.
        (1.0, ["2,3"], False),
    ],
)
def test_an_aggregates_ratio_wins(word, total, ratio, size, own, values, fits):
    for name, expected in ((f"Aggregate{word}Filter", fits), (f"{word}Filter", own == 2)):
        cloud = with_one_resident(name, **{total: size, ratio: own})
        for number, value in enumerate(values):
            cloud.aggregate(f"pool-{number}", "b", **{ratio: value})
        assert refused(cloud) == ([] if expected else [name])


def test_an_aggregates_ratio_does_not_loosen_placement():
    cloud = Cloud("a", filters=["AggregateRamFilter"]).host("b", gib=2)
    cloud.guest("vm", "a").guest("resident", "b").aggregate("pool", "b", ram_allocation_ratio="4")
    assert refused(cloud) == ["capacity:MEMORY_MB"]


@pytest.mark.parametrize(("word", "total", "ratio", "size"), RESOURCES)
@pytest.mark.parametrize("spare", [-1, 0, 1])
def test_exact(word, total, ratio, size, spare):
    name = f"Exact{word}Filter"
    cloud = with_one_resident(name, **{total: 2 * size + spare, ratio: 4.0})
    assert refused(cloud) == ([name] if spare else [])


def test_a_root_volume_takes_no_disk():
    cloud = with_one_resident("DiskFilter", disk_gb=10)
    assert "it needs 10 GB of disk, and 0 is free" in refusals(cloud)[0].reason
    cloud.data["instances"][0]["volume_backed"] = True
    assert refused(cloud) == []


@pytest.mark.parametrize(
    ("pin", "zone", "passes"),
    [
        (None, "east", True),
        ("east", "east", True),
        ("east", "west, east", True),
        ("east", "west", False),
        ("east", None, False),
        ("home", None, True),
        ("home", "east", False),
        ("nova", None, False),
    ],
)
def test_availability_zone(pin, zone, passes):
    cloud = Cloud("a", "b", filters=["AvailabilityZoneFilter"], default_availability_zone="home")
    cloud.guest("vm", "a", pinned_availability_zone=pin)
    if zone:
        cloud.zone(zone, "b")
    assert ("AvailabilityZoneFilter" not in refused(cloud)) == passes


def test_retry_forgets_an_earlier_request():
    cloud = Cloud("a", "b", filters=["RetryFilter"]).guest("vm", "a")
    assert refused(cloud.migration("vm", "a", "b", status="error")) == []


@pytest.mark.parametrize(
    ("residents", "passes"),
    [([], True), (["small", "small"], True), (["small", "large"], False), (["large"], False)],
)
def test_type_affinity(residents, passes):
    cloud = Cloud("a", "b", filters=["TypeAffinityFilter"]).guest("vm", "a")
    for number in range(len(residents)):
        cloud.guest(f"resident-{number}", "b")
    for flavor, name in zip(cloud.data["flavors"], ["small", *residents], strict=True):
        flavor["original_name"] = name
    assert refused(cloud) == ([] if passes else ["TypeAffinityFilter"])


@pytest.mark.parametrize(
    ("wanted", "traits", "passes"),
    [
        (None, [], True),
        (None, ["CUSTOM_TRUSTED"], True),
        ("trusted", ["CUSTOM_TRUSTED"], True),
        ("trusted", [], False),
        ("untrusted", [], True),
        ("untrusted", ["CUSTOM_TRUSTED"], False),
        ("unknown", [], False),
    ],
)
def test_trusted(wanted, traits, passes):
    cloud = Cloud("a", filters=["TrustedFilter"]).host("b", traits=traits)
    cloud.guest("vm", "a", specs={"trust:trusted_host": wanted} if wanted else {})
    assert refused(cloud) == ([] if passes else ["TrustedFilter"])
