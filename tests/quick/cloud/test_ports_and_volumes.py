"""What is read of a guest's ports, volumes and power state, and what stays unknown."""

import pytest
from msgspec.structs import replace

from tests.quick.cloud.canned import refusing
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reread import read_guest
from trimtab.errors import CloudError


@pytest.fixture
def facts(read):
    """Some fields of a1, on which a full read, a refresh and a read of that guest all agree."""

    def facts(*fields, previous=None):
        whole = read()
        refreshed = read(previous=previous or whole)
        alone = read_guest(connect("test"), "a1").instance
        assert refreshed.warnings == whole.warnings
        guests = (whole.instances[0], refreshed.instances[0], alone)
        (found,) = {tuple(getattr(guest, name) for name in fields) for guest in guests}
        return *found, " ".join(whole.warnings)

    return facts


def attach(canned, uuid, encrypted):
    canned.servers["a1"]["os-extended-volumes:volumes_attached"].append({"id": uuid})
    attachments = [{"server_id": "a1", "device": "/dev/vdb"}]
    canned.volumes[uuid] = {"id": uuid, "attachments": attachments, "encrypted": encrypted}


def test_ports_that_were_attached_since_the_last_read_are_seen(canned, read, facts):
    before, canned.page_size = read(), 2
    assert (before.instances[0].sriov_ports, before.instances[0].segments) == ((), ())
    canned.add_port("a2", "s9", vnic_type="vdpa")
    canned.add_port("a1", "s2", "s1")
    canned.add_port("a1", None, vnic_type="direct", network="flat")
    canned.add_port("a1", network="flat")
    assert facts("sriov_ports", "segments", previous=before) == (("direct",), ("s1", "s2"), "")


def test_a_port_with_no_address_on_a_routed_network_is_on_an_unknown_segment(canned, facts):
    canned.add_port("a2", "s1")
    canned.add_port("a1")
    assert facts("sriov_ports", "segments") == ((), None, "")


def test_with_no_neutron_the_ports_are_unknown(canned, facts):
    canned.service_types.remove("network")
    *found, warning = facts("sriov_ports", "segments")
    assert found == [None, None] and "no Neutron" in warning and "3 guests" in warning


def test_a_port_that_neutron_hides_is_not_taken_for_no_port(canned, facts):
    canned.servers["a1"]["addresses"] = {"net": [{"addr": "192.0.2.1"}]}
    *found, warning = facts("sriov_ports", "segments")
    assert found == [None, None] and "no port" in warning and "1 guest: a1" in warning


@pytest.mark.parametrize("path", ["/ports", "/subnets", "/volumes"])
def test_a_service_that_fails_fails_the_read(canned, read, path):
    canned.add_port("a1", None)
    attach(canned, "v", False)
    canned.before = refusing(path, 503)
    with pytest.raises(CloudError, match=f"(Neutron|Cinder): GET .*{path}"):
        read()


def test_a_refresh_follows_volumes_that_nova_does_not_report(canned, read, facts):
    fields, before = ("has_volumes", "has_encrypted_volume"), read()
    attach(canned, "plain", False)
    assert facts(*fields, previous=before) == (True, False, "")
    attach(canned, "secret", True)
    assert facts(*fields, previous=before) == (True, True, "")
    before, canned.volumes = read(), {}
    canned.servers["a1"]["os-extended-volumes:volumes_attached"] = []
    assert facts(*fields, previous=before) == (False, False, "")


@pytest.mark.parametrize("cause", ["no Cinder", "Cinder does not show"])
def test_a_volume_that_cannot_be_seen_is_not_taken_for_a_plain_one(canned, facts, cause):
    attach(canned, "plain", False)
    attach(canned, "hidden", True)
    del canned.volumes["hidden"]
    if cause == "no Cinder":
        canned.service_types.remove("volumev3")
    *found, warning = facts("has_volumes", "has_encrypted_volume")
    assert found == [True, None] and cause in warning and "1 guest: a1" in warning


def test_a_snapshot_from_before_these_were_read_is_read_in_full(canned, read):
    attach(canned, "secret", True)
    canned.service_types.remove("volumev3")
    whole = read()
    unknown = dict.fromkeys(("sriov_ports", "segments", "has_volumes", "has_encrypted_volume"))
    old = replace(whole, instances=[replace(guest, **unknown) for guest in whole.instances])
    assert read(previous=old) == whole


@pytest.mark.parametrize(
    ("state", "number", "kept"),
    [("active", 1, None), ("paused", 3, None), ("stopped", 4, None), ("active", 0, "NOSTATE")],
)
def test_a_power_state_is_kept_if_it_contradicts_the_state(canned, facts, state, number, kept):
    canned.servers["a1"].update({"OS-EXT-STS:vm_state": state, "OS-EXT-STS:power_state": number})
    assert facts("power_state") == (kept, "")
