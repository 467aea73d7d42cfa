"""What goes into a snapshot."""

import threading
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.quick.cloud.canned import HOST, NOON
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.guests import guests_of
from trimtab.cloud.reading.hosts import supported_instances
from trimtab.cloud.reading.reread import read_guest, read_host
from trimtab.formats.integrity import check_snapshot
from trimtab.model.host_facts import Inventories
from trimtab.model.snapshot import Capabilities, Inventory


def places(snapshot):
    return [(guest.id, guest.host) for guest in snapshot.instances]


def volume(uuid, server, device, **metadata):
    attachments = [{"server_id": server, "device": device}]
    return {uuid: {"id": uuid, "attachments": attachments, "volume_image_metadata": metadata}}


def test_a_small_cloud(read):
    messages = []
    snapshot = read(progress=messages.append)
    assert places(snapshot) == [("a1", "a"), ("a2", "a"), ("b1", "b")]
    assert snapshot.hosts[0].allocated == {"DISK_GB": 20, "MEMORY_MB": 4096, "VCPU": 4}
    assert (snapshot.taken_at, snapshot.microversion, snapshot.warnings) == (NOON, "2.104", [])
    assert (snapshot.cloud.name, snapshot.cloud.region) == ("test", "One")
    assert "hosts' guests: 3 of 3" in messages


@pytest.mark.parametrize("page_size", [1, 2, 3])
def test_neither_pages_nor_novas_order_matter(canned, read, page_size):
    canned.add_groups(6)
    for number in range(6):
        canned.images[f"i{number}"] = {"id": f"i{number}", "os_hidden": number > 2}
        canned.add_server(f"s{number}", "c", image={"id": f"i{number}", "properties": {}})
        canned.add_migration(f"s{number}", "running")
    whole = read()
    assert (len(whole.server_groups), len(whole.migrations), whole.warnings) == (6, 6, [])
    canned.page_size = page_size
    canned.servers = dict(reversed(canned.servers.items()))
    for records in (canned.nodes, canned.groups, canned.migrations):
        records.reverse()
    assert read() == whole


def test_calls_grow_with_hosts_and_not_with_guests(canned, read):
    def calls():
        read()
        return len(canned.calls)

    few = calls()
    for number in range(300):
        canned.images[f"i{number}"] = {"id": f"i{number}", "os_hidden": False}
        canned.add_server(f"s{number}", "c", image={"id": f"i{number}", "properties": {}})
    assert calls() == few
    canned.add_host("d")
    assert calls() == few + 4


def test_listings_run_side_by_side_but_under_the_limit(canned, read):
    canned.add_host("d")
    pair, threads = threading.Barrier(2, timeout=60), []

    def before(call):
        if "detail?all_tenants=1&host=" in call:
            threads.append(threading.current_thread())
            pair.wait()  # Passed only by two calls at once.

    canned.before = before
    read(parallel=2)
    assert (len(threads), len(set(threads))) == (4, 2)


@pytest.mark.parametrize(("guest", "destination"), [("a1", "c"), ("c1", "a")])
def test_a_guest_that_moves_during_the_read_is_there_once(canned, read, guest, destination):
    canned.add_server("c1", "c")
    canned.before = lambda call: "host=b" in call and canned.change(guest, **{HOST: destination})
    snapshot = read(parallel=1)
    assert [host for name, host in places(snapshot) if name == guest] == [destination]
    assert snapshot == read()


def test_servers_on_no_host_and_bare_metal_are_left_out(canned, read):
    for node in ("node-1", "node-2"):
        canned.add_host("metal", node, kind="ironic")
    canned.add_server("bare", "metal", updated=canned.stamp())
    canned.add_server("shelved", None, updated=canned.stamp())
    canned.add_server("binned", "a", status="SOFT_DELETED", updated=canned.stamp())
    snapshot = read()
    assert [host.name for host in snapshot.hosts] == ["a", "b", "c"]
    assert (len(snapshot.instances), snapshot.warnings) == (3, [])
    assert not any("resource_providers/rp-node" in call for call in canned.calls)


def test_a_host_whose_hypervisor_has_another_name(canned, read):
    canned.add_host("d", "d.example.org", features=["sse", "avx"])
    canned.add_server("d1", "d")
    host = read().hosts[-1]
    assert (host.name, host.capabilities.hypervisor_hostname) == ("d", "d.example.org")
    assert (host.allocated["VCPU"], host.capabilities.cpu_info["features"]) == (2, ["avx", "sse"])
    known = replace(host, cell="cell2")
    assert read_host(connect("test"), known) == known


def test_a_hypervisor_with_no_service_does_not_end_the_listing(canned, read):
    canned.page_size = 2
    del canned.services["b"]
    assert [host.name for host in read().hosts] == ["a", "c"]


def test_hosts_that_placement_cannot_vouch_for_keep_their_guests_and_take_none(canned, read):
    canned.add_host("b", "b-renamed")
    del canned.providers["rp-a"]
    canned.services["new"] = {**canned.services["a"], "host": "new"}
    snapshot = read()
    assert len(snapshot.instances) == 3
    assert [(h.vcpus, h.cpu_allocation_ratio) for h in snapshot.hosts] == [
        (16, 0),
        (16, 0),
        (16, 1),
    ]
    assert [warning.split(".")[0] for warning in snapshot.warnings] == [
        "Nova has several hypervisors for 1 host: b",
        "Placement has no provider for 1 host: a",
        "Nova has no hypervisor for 1 host: new",
    ]


def test_resources_outside_the_root_provider(canned, read):
    canned.add_provider("gpu-1", "rp-a", VGPU=4)
    canned.add_provider("gpu-2", "rp-a", VGPU=2)
    canned.add_provider("nic", "rp-a", NET_BW_EGR_KILOBIT_PER_SEC=1000)
    canned.add_provider("pool", DISK_GB=9000)
    canned.hold("a1", "gpu-2", VGPU=1)
    canned.hold("a2", "nic", NET_BW_EGR_KILOBIT_PER_SEC=10)
    canned.hold("b1", "pool", DISK_GB=10)
    canned.providers["rp-a"]["inventories"]["VCPU"]["max_unit"] = 8
    snapshot = read()
    assert [guest.unverified for guest in snapshot.instances] == [
        ("a vGPU",),
        ("guaranteed network bandwidth or packet rate",),
        ("disk from a shared provider",),
    ]
    assert snapshot.hosts[0].inventories == {
        "NET_BW_EGR_KILOBIT_PER_SEC": Inventory(1000),
        "VCPU": Inventory(16, max_unit=8),
        "VGPU": Inventory(6, max_unit=4),
    }
    assert snapshot.hosts[0].allocated["VGPU"] == 1


@pytest.mark.parametrize(("ratio", "room"), [(1.3, 51), (0.9, 35), (1.2, 48), (1.33, 53), (4, 160)])
def test_a_host_holds_what_placement_offers_on_mysql(canned, read, ratio, room):
    canned.providers["rp-a"]["inventories"]["VCPU"] = {"total": 40, "allocation_ratio": ratio}
    host = read().hosts[0]
    assert (host.cpu_allocation_ratio, int(Inventories(host).capacity["VCPU"])) == (ratio, room)
    assert bool(host.inventories) == (room < int(40 * ratio))


@pytest.mark.parametrize(
    ("kind", "cpu_info", "traits", "expected"),
    [
        ("QEMU", {"arch": "x86_64"}, [], "i686/kvm i686/qemu x86_64/kvm x86_64/qemu"),
        (
            "QEMU",
            {},
            ["HW_ARCH_S390X", "COMPUTE_ARCH_PPC64LE"],
            "ppc64le/qemu s390x/kvm s390x/qemu",
        ),
        ("VMware vCenter Server", {}, ["HW_ARCH_X86_64"], "i686/vmware x86_64/vmware"),
        ("QEMU", {}, [], ""),
    ],
)
def test_supported_instances(kind, cpu_info, traits, expected):
    triples = supported_instances(Capabilities(kind, cpu_info=cpu_info), traits)
    assert [f"{arch}/{driver}" for arch, driver, _ in triples] == expected.split()


def test_variants_of_a_flavor_or_an_image_get_names_of_their_own(canned, read):
    canned.servers["a2"]["flavor"]["extra_specs"] = {"tier": "gold"}
    canned.servers["b1"]["image"]["properties"] = {"hw_disk_bus": "scsi"}
    canned.images["img"] |= {"hw_disk_bus": "ide", "trait:CUSTOM_X": "required", "owner": "p"}
    snapshot = read()
    check_snapshot(snapshot)
    assert [flavor.original_name for flavor in snapshot.flavors] == ["small", "small"]
    assert [image.original_id for image in snapshot.images] == ["img", "img"]
    a1, a2, b1 = guests_of(snapshot).values()
    assert [guest.flavor.extra_specs for guest in (a1, a2, b1)] == [{}, {"tier": "gold"}, {}]
    assert a1.image.properties == {"trait:CUSTOM_X": "required"}
    assert b1.image.properties == {"hw_disk_bus": "scsi", "trait:CUSTOM_X": "required"}

    taken = snapshot.flavors[0].name
    canned.add_server("c1", "c")["flavor"]["original_name"] = taken
    assert len({flavor.name for flavor in read().flavors}) == 3


@pytest.mark.parametrize(
    ("newest", "pins", "bus", "warning"),
    [
        ("2.79", ["nova", "nova"], "ide", "2.79 hides zone pins and scheduler hints"),
        ("2.96", ["east", "nova"], "ide", "2.96 hides scheduler hints"),
        ("2.98", ["east", "nova"], "scsi", "2.98 hides scheduler hints"),
        ("2.100", ["east", None], "scsi", None),
        ("2.999", ["east", None], "scsi", None),
    ],
)
def test_microversions(canned, read, newest, pins, bus, warning):
    canned.newest = newest
    canned.images["img"]["hw_disk_bus"] = "ide"
    canned.servers["a1"]["image"]["properties"] = {"hw_disk_bus": "scsi"}
    canned.servers["a1"].update(pinned_availability_zone="east", scheduler_hints={"query": ["q"]})
    snapshot = read()
    assert [guest.pinned_availability_zone for guest in snapshot.instances[:2]] == pins
    assert guests_of(snapshot)["a1"].image.properties == {"hw_disk_bus": bus}
    assert snapshot.instances[0].hint("query") == ([] if warning else ["q"])
    assert [warning in text for text in snapshot.warnings] == ([True] if warning else [])


def test_volume_backed_guests(canned, read):
    canned.add_server("v1", "c", ["data", "root"], image="")
    canned.volumes |= volume("data", "v1", "/dev/vdb", hw_disk_bus="ide")
    canned.volumes |= volume("root", "v1", "/dev/vda", hw_disk_bus="scsi", image_name="x")
    canned.add_server("v2", "c", ["unlisted"], image="")
    canned.add_server("with-image", "c", ["other"])
    canned.hold("with-image", "rp-c", VCPU=2, MEMORY_MB=2048)
    canned.add_server("with-data", "c", ["more"])
    guests = guests_of(read())
    backed = [name for name, guest in guests.items() if guest.instance.volume_backed]
    assert backed == ["v1", "v2", "with-image"]
    assert guests["v1"].image.properties == {"hw_disk_bus": "scsi"}
    assert guests["v1"].instance.unverified == ()
    assert guests["v2"].instance.unverified == ("the image properties of its root volume",)
    connection = connect("test")
    for name in backed:
        assert read_guest(connection, name).instance == guests[name].instance
    assert read_guest(connection, "a1/../gone") is None


def test_a_cloud_with_no_cinder_in_its_catalogue(canned, read):
    canned.service_types.remove("volumev3")
    canned.add_server("v1", "c", ["root"], image="")
    of_image, of_encryption = read().warnings
    assert all("no Cinder" in each and "1 guest: v1" in each for each in (of_image, of_encryption))


def test_migrations(canned, read):
    canned.servers["a2"]["OS-EXT-STS:vm_state"] = "resized"
    canned.add_migration("a1", "accepted", seconds=1)["updated_at"] = None
    canned.add_migration("a2", "finished", "migration", days=9)
    canned.add_migration("b1", "failed", hours=23)
    canned.add_migration("b1", "error", hours=25)
    canned.add_migration("b1", "running", days=400)
    canned.add_migration("b1", "completed", hours=2)
    canned.add_migration("b1", "completed", hours=3)
    canned.add_migration("a1", "confirmed", "resize", hours=1)["dest_compute"] = "a"
    canned.add_migration("deleted", "running")
    snapshot = read()
    assert [(m.instance, m.status, m.migration_type, NOON - m.at) for m in snapshot.migrations] == [
        ("a2", "finished", "cold", timedelta(days=9)),
        ("b1", "failed", "live", timedelta(hours=23)),
        ("a1", "accepted", "live", timedelta(seconds=1)),
    ]
    moved = [guest.last_moved_at for guest in snapshot.instances]
    assert moved == [None, None, NOON - timedelta(hours=2)]


def test_a_guest_that_placement_holds_on_another_host_is_marked(canned, read):
    del canned.providers["rp-a"]["allocations"]["a1"]
    for guest in ("a1", "a2"):
        canned.hold(guest, "rp-c", VCPU=2, MEMORY_MB=2048)
    first = read()
    found = {guest.id: guest.allocated_on for guest in first.instances}
    assert found == {"a1": ("c",), "a2": ("a", "c"), "b1": ()}
    canned.providers["rp-c"]["allocations"].clear()
    assert not any(guest.allocated_on for guest in read(previous=first).instances)
