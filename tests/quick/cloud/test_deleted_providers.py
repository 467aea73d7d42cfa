"""Providers and hosts that are deleted while the cloud is read."""

import pytest

from tests.quick.cloud.canned import refusing
from trimtab.cloud.client.connection import connect
from trimtab.cloud.protocol import bare_host
from trimtab.cloud.reading.reread import read_host
from trimtab.errors import CloudError
from trimtab.formats.files import read_snapshot, write_json

PARTS = ["inventories", "traits", "allocations"]
NO_PROVIDER = "Placement has no provider for 1 host: c. No guest will be moved there."


def delete_at(canned, call, provider, service=None, skipping=0):
    seen = []

    def before(asked):
        if call in asked:
            seen.append(asked)
            if len(seen) > skipping:
                canned.providers.pop(provider, None)
                canned.services.pop(service, None)

    canned.before = before


def ratios(snapshot):
    return {host.name: host.ram_allocation_ratio for host in snapshot.hosts}


@pytest.mark.parametrize("part", PARTS)
def test_a_host_whose_provider_goes_has_room_for_nothing(canned, read, part):
    delete_at(canned, f"rp-c/{part}", "rp-c")
    snapshot = read()
    assert (ratios(snapshot), snapshot.warnings) == ({"a": 1, "b": 1, "c": 0}, [NO_PROVIDER])


def test_it_goes_before_its_allocations_are_read_again(canned, read):
    canned.hold("leak", "rp-c", VCPU=1)
    delete_at(canned, "rp-c/allocations", "rp-c", skipping=1)
    snapshot = read()
    assert (ratios(snapshot), snapshot.warnings) == ({"a": 1, "b": 1, "c": 0}, [NO_PROVIDER])


@pytest.mark.parametrize("call", ["rp-c/inventories", "os-server-groups"])
def test_a_host_that_goes_with_its_provider_is_left_out(canned, read, tmp_path, call):
    canned.aggregates.append({"id": 1, "name": "all", "hosts": [*"abc"], "metadata": {}})
    delete_at(canned, call, "rp-c", "c")
    write_json(tmp_path / "cloud.json", read())
    snapshot = read_snapshot(tmp_path / "cloud.json")
    assert ratios(snapshot) == {"a": 1, "b": 1}
    assert snapshot.warnings == [
        "Nova no longer has a service for 1 host: c. The snapshot leaves them out."
    ]


def test_a_host_with_guests_is_never_left_out(canned, read):
    delete_at(canned, "rp-b/inventories", "rp-b", "b")
    with pytest.raises(CloudError, match="no service for b; was it deleted"):
        read()


@pytest.mark.parametrize("root", ["rp-a", None])
def test_a_device_or_a_shared_pool_that_goes_takes_only_its_own_room(canned, read, root):
    without = read()
    canned.add_provider("extra", root, VGPU=4)
    delete_at(canned, "extra/allocations", "extra")
    assert read() == without


@pytest.mark.parametrize("part", PARTS)
def test_a_404_for_a_provider_that_is_still_listed_fails_the_read(canned, read, part):
    canned.before = refusing(f"rp-c/{part}", 404)
    with pytest.raises(CloudError, match=f"rp-c/{part} failed with HTTP 404"):
        read()


def test_the_check_before_a_move_finds_no_room_there(canned):
    delete_at(canned, "rp-c/traits", "rp-c")
    assert read_host(connect("test"), bare_host("c")).ram_allocation_ratio == 0
