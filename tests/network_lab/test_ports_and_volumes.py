"""Routed segments, SR-IOV ports and encrypted volumes, as Neutron and Cinder really show them."""

import uuid

from trimtab.cloud.client.connection import connect
from trimtab.config.settings import Settings
from trimtab.formats.files import read_snapshot
from trimtab.service.engine.cloud_access import RealCloudAccess
from trimtab.service.engine.data_model.notifications import Changes
from trimtab.text import no_progress


def free_vlan(lab):
    """A lab that is kept between runs keeps its networks."""
    return 200 + len(lab.neutron.get("/v2.0/networks").json()["networks"])


def attachments(snapshot):
    return {
        guest.name: (guest.sriov_ports, guest.has_volumes, guest.has_encrypted_volume)
        for guest in snapshot.instances
    }


def destinations(plan):
    return {move["instance_name"]: move["destination"] for move in plan["moves"]}


def test_a_drain_keeps_a_guest_on_its_segment_and_frees_the_others(lab, trimtab, drain, tmp_path):
    routed, segments = lab.routed_network(free_vlan(lab))
    plain = lab.network("everywhere", free_vlan(lab))
    ids = {
        name: lab.boot(name, "compute-1", networks=[{"uuid": network}], wait=False)
        for name, network in {"routed": routed, "plain": plain}.items()
    }
    lab.wait(*ids.values())
    trimtab("snapshot", "-o", tmp_path / "cloud.json")
    read = {
        guest.name: guest.segments for guest in read_snapshot(tmp_path / "cloud.json").instances
    }
    assert read == {"routed": (segments["rack-1"],), "plain": ()}
    assert lab.live_migrate(ids["routed"], "compute-3")["status"] == "error"  # Nova agrees.

    lab.set_service("compute-2", status="disabled")
    _, plan = drain("compute-1")
    assert destinations(plan) == {"plain": "compute-3"}
    assert "network_segment" in plan["unresolved"][0]["reason"]

    lab.set_service("compute-2", status="enabled")
    path, plan = drain("compute-1")
    trimtab("apply", path, "--yes")
    assert destinations(plan)["routed"] == "compute-2"
    assert {name: lab.host_of(ident) for name, ident in ids.items()} == destinations(plan)


def test_a_port_or_volume_that_comes_after_the_plan_holds_its_guest(lab, trimtab, drain, tmp_path):
    ids = {name: lab.boot(name, "compute-1", wait=False) for name in ("sriov", "secret", "plain")}
    lab.wait(*ids.values())
    cloud, access = tmp_path / "cloud.json", RealCloudAccess(Settings(), connect("lab"))
    trimtab("snapshot", "-o", cloud)
    model, (path, plan) = access.read(None, no_progress), drain("compute-1")
    assert destinations(plan).keys() == ids.keys()

    sriov = {"network_id": lab.network("sriov", free_vlan(lab)), "binding:vnic_type": "direct"}
    lab.attach_port(ids["sriov"], lab.create("port", **sriov))
    lab.attach_volume(ids["secret"], lab.encrypted_type(f"luks-{uuid.uuid4()}"))
    lab.attach_volume(ids["plain"])

    expected = {
        "sriov": (("direct",), False, False),
        "secret": ((), True, True),
        "plain": ((), True, False),
    }
    trimtab("snapshot", "--refresh", cloud, "-o", cloud)
    assert attachments(read_snapshot(cloud)) == expected
    assert attachments(access.patched(model, Changes(guests=set(ids.values())))) == expected

    done = trimtab("apply", path, "--yes", status=1)
    assert "(sriov_port)" in done.stdout and "(encrypted_volume)" in done.stdout
    assert [name for name, ident in ids.items() if lab.migrations(ident)] == ["plain"]

    assert destinations(drain("compute-1")[1]) == {}
    opt_ins = ("-p", "allow_sriov_ports=true", "-p", "allow_encrypted_volumes=true")
    path, plan = drain("compute-1", *opt_ins)
    trimtab("apply", path, "--yes")
    assert {name: lab.host_of(ids[name]) for name in ("sriov", "secret")} == destinations(plan)
