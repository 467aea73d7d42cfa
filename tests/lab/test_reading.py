"""What `read_cloud` makes of a real Nova, Placement and Glance."""

from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from tests.support.lab import HOSTS
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.guests import guests_of
from trimtab.cloud.reading.hosts import Node, Service, host_from
from trimtab.cloud.reading.placement import PlacementClient
from trimtab.cloud.reading.reader import read_cloud
from trimtab.cloud.reading.reread import read_guest, read_host
from trimtab.errors import CloudError
from trimtab.formats.files import read_snapshot, write_json
from trimtab.model.host_facts import Inventories
from trimtab.model.snapshot import Capabilities, Inventory, Reserved


def add_gpu(lab, host):
    parent = lab.provider(host).rpartition("/")[2]
    body = {"name": f"{host}_pci_0", "parent_provider_uuid": parent}
    uuid = lab.placement.post("/resource_providers", json=body).json()["uuid"]
    inventories = {"resource_provider_generation": 0, "inventories": {"VGPU": {"total": 4}}}
    lab.placement.put(f"/resource_providers/{uuid}/inventories", json=inventories)


@pytest.fixture(scope="module")
def cloud(lab):
    lab.aggregate("east", HOSTS[:2], {"rack": "a,b"}, zone="east")
    lab.add_traits("compute-3", "CUSTOM_FAST")
    add_gpu(lab, "compute-4")
    lab.allocate(lab.provider("compute-6"), {"VCPU": 3})
    ids = SimpleNamespace(group=lab.group("anti-affinity", max_server_per_host=2))
    ids.image = lab.new_image("fast", {"hw_disk_bus": "scsi", "trait:CUSTOM_FAST": "required"})
    gone = lab.new_image("gone", {"hw_disk_bus": "ide"})
    ids.pinned = lab.boot("pinned", zone="east", group=ids.group, metadata={"optimize": "false"})
    ids.old = lab.boot("old", "compute-3", flavor=lab.flavor("edited"), image=ids.image)
    lab.compute.post("/flavors/edited/os-extra_specs", json={"extra_specs": {"site:a": "1"}})
    patch = [{"op": "replace", "path": "/hw_disk_bus", "value": "virtio"}]
    headers = {"Content-Type": "application/openstack-images-v2.1-json-patch"}
    hide = {"op": "replace", "path": "/os_hidden", "value": True}
    lab.glance.patch(f"/v2/images/{ids.image}", json=[*patch, hide], headers=headers)
    gpu = lab.flavor("gpu", extra_specs={"resources:VGPU": "1"})
    boots = {
        "new": {"host": "compute-3", "flavor": "edited", "image": ids.image},
        "hinted": {"host": "compute-5", "hints": {"different_host": [ids.pinned]}},
        "orphan": {"host": "compute-5", "image": gone},
        "gpu": {"flavor": gpu},
        "foreign": {"user": "demo", "zone": "east"},
        "shelved": {"host": "compute-1"},
        "moved": {"host": "compute-1"},
        "failed": {"host": "compute-2", "metadata": {"lab:fail": "rollback"}},
        "cold": {"host": "compute-2"},
        "flying": {"host": "compute-1", "metadata": {"lab:seconds": "600"}},
    }
    booted = {name: lab.boot(name, wait=False, **options) for name, options in boots.items()}
    vars(ids).update(booted)
    lab.wait(*booted.values())
    lab.wait(lab.boot("huge", flavor=lab.flavor("huge", vcpus=999), wait=False), status="ERROR")
    lab.glance.delete(f"/v2/images/{gone}")
    lab.act(ids.hinted, "lock")
    lab.act(ids.shelved, "shelve", until="SHELVED_OFFLOADED")
    lab.live_migrate(ids.moved, "compute-5")
    lab.live_migrate(ids.failed, "compute-5")
    lab.act(ids.cold, "migrate", {"host": "compute-3"}, until="VERIFY_RESIZE")
    lab.live_migrate(ids.flying, "compute-4", until={"running"})
    lab.set_service("compute-6", status="disabled", disabled_reason="new disks")
    snapshot = read_cloud(connect("lab"))
    hosts = {host.name: host for host in snapshot.hosts}
    return SimpleNamespace(ids=ids, snapshot=snapshot, hosts=hosts, guests=guests_of(snapshot))


def test_hosts(cloud):
    assert tuple(cloud.hosts) == HOSTS
    host = cloud.hosts["compute-6"]
    assert (host.vcpus, host.memory_mb, host.disk_gb) == (32, 131072, 2000)
    assert (host.cpu_allocation_ratio, host.reserved) == (4.0, Reserved(memory_mb=512))
    assert (host.status, host.state, host.disabled_reason) == ("disabled", "up", "new disks")
    assert host.allocated == {"VCPU": 3}
    assert host.capabilities.cpu_info["model"] == "Nehalem"
    assert host.capabilities.supported_instances == (("x86_64", "fake", "hvm"),)
    assert "CUSTOM_FAST" in cloud.hosts["compute-3"].traits


def test_allocated_is_placements_usage(lab, cloud):
    for name, host in cloud.hosts.items():
        for kind, used in (
            lab.placement.get(f"{lab.provider(name)}/usages").json()["usages"].items()
        ):
            assert host.allocated.get(kind, 0) == used


def test_room_ends_where_placements_candidates_do(lab):
    uuid = lab.placement.post("/resource_providers", json={"name": "odd"}).json()["uuid"]
    path, placement = f"/resource_providers/{uuid}", PlacementClient(connect("lab").placement)
    service = Service("odd", "nova", enabled=True, up=True, disabled_reason=None)
    node = Node(uuid, "odd", "odd", (0, 0, 0), Capabilities())

    def is_offered(amount):
        query = f"in_tree={uuid}&resources=VCPU:{amount}"
        return bool(
            lab.placement.get(f"/allocation_candidates?{query}").json()["provider_summaries"]
        )

    for generation, tenths in enumerate(range(5, 35)):
        inventories = {"VCPU": {"total": 44, "reserved": 4, "allocation_ratio": tenths / 10}}
        body = {"resource_provider_generation": generation, "inventories": inventories}
        lab.placement.put(f"{path}/inventories", json=body)
        room = int(
            Inventories(host_from(service, node, placement.providers([uuid]))).capacity["VCPU"]
        )
        assert (is_offered(room), is_offered(room + 1)) == (True, False), inventories
    lab.placement.delete(path)


def test_only_servers_on_a_host_are_guests(cloud):
    names = {guest.name for guest in cloud.snapshot.instances}
    assert names == set(vars(cloud.ids)) - {"group", "image", "shelved"}


def test_rules(cloud):
    ids = cloud.ids
    pinned, hinted = cloud.guests[ids.pinned].instance, cloud.guests[ids.hinted].instance
    assert (pinned.pinned_availability_zone, pinned.metadata) == ("east", {"optimize": "false"})
    assert (hinted.pinned_availability_zone, hinted.locked) == (None, True)
    assert hinted.hint("different_host") == [ids.pinned]
    (group,), (aggregate,) = cloud.snapshot.server_groups, cloud.snapshot.aggregates
    assert (group.members, group.rules.max_server_per_host) == ((ids.pinned,), 2)
    assert aggregate.hosts == HOSTS[:2]
    assert aggregate.metadata == {"availability_zone": "east", "rack": "a,b"}


def test_flavors_and_images_are_as_they_were_at_boot(cloud):
    old, new = cloud.guests[cloud.ids.old], cloud.guests[cloud.ids.new]
    assert (old.flavor.name, new.flavor.name) == ("edited", "edited")
    assert (old.flavor.extra_specs, new.flavor.extra_specs) == ({}, {"site:a": "1"})
    assert old.image.properties == {"hw_disk_bus": "scsi", "trait:CUSTOM_FAST": "required"}
    assert new.image.properties == {"hw_disk_bus": "virtio", "trait:CUSTOM_FAST": "required"}
    assert cloud.guests[cloud.ids.orphan].image.properties == {"hw_disk_bus": "ide"}
    (warning,) = cloud.snapshot.warnings
    assert "no longer has the image" in warning and "1 guest: orphan" in warning


def test_a_flavor_that_no_guest_has_is_listed_too(lab):
    lab.flavor("unused", 3, extra_specs={"site:b": "2"}, public=False)
    (found,) = [each for each in read_cloud(connect("lab")).flavors if each.name == "unused"]
    assert (found.vcpus, found.extra_specs) == (3, {"site:b": "2"})


def test_a_child_provider(cloud):
    assert {g.name: g.unverified for g in cloud.snapshot.instances if g.unverified} == {
        "gpu": ("a vGPU",)
    }
    assert cloud.hosts["compute-4"].inventories == {"VGPU": Inventory(4)}
    assert cloud.hosts["compute-4"].allocated["VGPU"] == 1


def test_migrations(cloud):
    ids = cloud.ids
    assert {
        m.instance: (m.source, m.destination, m.status, m.migration_type)
        for m in cloud.snapshot.migrations
    } == {
        ids.failed: ("compute-2", "compute-5", "failed", "live"),
        ids.cold: ("compute-2", "compute-3", "finished", "cold"),
        ids.flying: ("compute-1", "compute-4", "running", "live"),
    }
    assert {g.name for g in cloud.snapshot.instances if g.last_moved_at} == {"moved", "cold"}


def test_the_file_reads_back(cloud, tmp_path):
    write_json(tmp_path / "cloud.json", cloud.snapshot)
    assert read_snapshot(tmp_path / "cloud.json") == cloud.snapshot


def test_one_guest_or_host_reads_the_same_alone(cloud):
    connection = connect("lab")
    for uuid, guest in cloud.guests.items():
        alone = read_guest(connection, uuid)
        assert alone.instance == replace(guest.instance, last_moved_at=None, last_move_seconds=None)
        assert (alone.flavor, alone.image) == (guest.flavor, guest.image)
    assert read_guest(connection, cloud.ids.shelved) is None
    host = cloud.hosts["compute-4"]
    assert read_host(connection, host) == host
    assert read_host(connection, replace(host, name="compute")) is None
    assert read_host(connection, replace(host, name="absent")) is None


def test_the_oldest_microversion(cloud):
    snapshot = read_cloud(connect("lab", newest_compute=(2, 79)))
    assert snapshot.hosts == cloud.snapshot.hosts
    assert {guest.id: guest.pinned_availability_zone for guest in snapshot.instances} == {
        guest.id: "east" if guest.host in HOSTS[:2] else "nova"
        for guest in cloud.snapshot.instances
    }
    assert "2.79 hides zone pins and scheduler hints" in snapshot.warnings[0]
    assert guests_of(snapshot)[cloud.ids.old].image.properties["hw_disk_bus"] == "virtio"


def test_a_project_member_gets_an_error_and_not_a_smaller_cloud():
    with pytest.raises(CloudError, match=r"Nova: GET .*/servers.* 403.*administrator"):
        read_cloud(connect("lab-demo"))


def test_an_application_credential(lab, cloud, monkeypatch):
    path = f"/v3/users/{lab.user_id}/application_credentials"
    reply = lab.keystone.post(
        f"{lab.variables['OS_AUTH_URL'].removesuffix('/v3')}{path}",
        json={"application_credential": {"name": cloud.ids.group}},
    )
    credential = reply.json()["application_credential"]
    monkeypatch.setenv("OS_AUTH_URL", lab.variables["OS_AUTH_URL"])
    monkeypatch.setenv("OS_AUTH_TYPE", "v3applicationcredential")
    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_ID", credential["id"])
    monkeypatch.setenv("OS_APPLICATION_CREDENTIAL_SECRET", credential["secret"])
    snapshot = read_cloud(connect())
    assert snapshot.cloud.id == cloud.snapshot.cloud.id
    assert snapshot.instances == cloud.snapshot.instances
