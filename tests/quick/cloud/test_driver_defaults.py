"""libvirt's defaults count as image properties only where the image has them."""

import pytest
from msgspec.structs import replace

from trimtab.audit.warnings import snapshot_warnings
from trimtab.cloud.acting.part_reader import PartReader
from trimtab.cloud.client.connection import connect
from trimtab.cloud.client.workers import Workers
from trimtab.cloud.reading.guests import guests_of
from trimtab.model.snapshot import Aggregate

DEFAULTS = {
    "hw_machine_type": "pc",
    "hw_cdrom_bus": "ide",
    "hw_disk_bus": "virtio",
    "hw_input_bus": "usb",
    "hw_pointer_model": "usbtablet",
    "hw_video_model": "virtio",
    "hw_vif_model": "virtio",
}
OTHER = {"os_distro": "debian"}


@pytest.fixture(autouse=True)
def _on_libvirt(canned):
    for server in canned.servers.values():
        server["image"]["properties"] = DEFAULTS | OTHER


def properties(snapshot, guest="a1"):
    return guests_of(snapshot)[guest].image.properties


@pytest.mark.parametrize(
    ("in_glance", "kept"),
    [
        ({}, {}),
        ({"hw_machine_type": "pc"}, {"hw_machine_type": "pc"}),
        ({"hw_vif_model": "VirtIO"}, {"hw_vif_model": "virtio"}),
        ({"hw_machine_type": "q35"}, {}),  # It was set after the guest had booted.
        (DEFAULTS, DEFAULTS),  # The snapshot of a server.
    ],
)
def test_a_value_counts_if_glance_has_it_too(canned, read, in_glance, kept):
    canned.images["img"] |= in_glance
    assert properties(read()) == kept | OTHER


def test_a_deleted_image_keeps_its_other_properties_and_gets_a_warning(canned, read):
    del canned.images["img"]
    snapshot = read()
    assert properties(snapshot) == OTHER
    assert "machine type and device models are unknown" in snapshot.warnings[0]


@pytest.mark.parametrize("distro", [{}, OTHER])
def test_a_value_that_libvirt_never_chooses_counts_without_glance(canned, read, distro):
    chosen = {"hw_disk_bus": "scsi", "hw_vif_model": "e1000"}
    canned.servers["a1"]["image"]["properties"] = DEFAULTS | chosen | distro
    del canned.images["img"]
    assert properties(read()) == (distro or chosen)


def test_the_appliers_reading_has_no_defaults_for_the_neighbours(canned):
    canned.servers["a1"]["server_groups"] = []
    reader = PartReader(connect("test"), Workers(), leave_out_down_cells=False)
    part = reader.read(["a1"], ["a", "b"])
    assert properties(part) == properties(part, "b1") == OTHER


def test_an_old_snapshot_gets_a_warning_until_it_is_refreshed(canned, read):
    def warnings(snapshot):
        q35 = Aggregate("q35", ("a",), {"hw_machine_type": "q35"})
        return snapshot_warnings(replace(snapshot, aggregates=[q35]))[1:]  # After the filters'.

    new = read()
    old = replace(new, images=[replace(new.images[0], properties=DEFAULTS | OTHER)])
    assert ["libvirt's defaults for hw_machine_type" in text for text in warnings(old)] == [True]
    assert read(previous=old).images == new.images
    canned.images["img"] |= DEFAULTS
    assert warnings(read()) == warnings(new) == []


def test_a_config_drive_is_read(canned, read):
    canned.servers["a1"]["config_drive"], canned.servers["a2"]["config_drive"] = "True", ""
    assert [guest.config_drive for guest in read().instances] == [True, False, False]
