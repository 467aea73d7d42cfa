"""The command, with the sandbox as Nova and a real Ironic that switches the emulated BMCs."""

import subprocess
from pathlib import Path

import pytest

from tests.support.bmcs import PASSWORD, USER, system_path
from tests.support.ironic import real_ironic
from tests.support.manual import IRONIC, lines_for
from tests.support.power import quiet_cloud, switching
from tests.support.served import upstream_bin, upstream_env
from trimtab.model.power import FREED, SWITCHED_OFF


@pytest.fixture(scope="module")
def ironic(tmp_path_factory):
    with real_ironic(tmp_path_factory.mktemp("ironic")) as api:
        yield api


@pytest.fixture
def site(site_of, ironic):
    yield site_of(quiet_cloud(freed="fg"), OS_BAREMETAL_ENDPOINT_OVERRIDE=ironic.url)
    for node in all_nodes(ironic):
        ironic("DELETE", f"/nodes/{ironic.settled(node)['uuid']}")


def all_nodes(ironic):
    """Each must be deleted before the next is asked for."""
    while nodes := ironic("GET", "/nodes")["nodes"]:
        yield nodes[0]["uuid"]


@pytest.fixture
def enroll(site, ironic, bmcs):
    Path("trimtab.conf").write_text("[applier]\npoll_interval = 0.2\n")

    def enroll(name, host):
        """A node for the host's machine. Ironic learns its power by setting it as it is."""
        login = {"redfish_username": USER, "redfish_password": PASSWORD}
        place = {"redfish_address": bmcs.url, "redfish_system_id": system_path(host)}
        node = {
            "name": name,
            "driver": "fake-hardware",
            "power_interface": "redfish",
            "driver_info": login
            | place
            | {"redfish_verify_ca": bmcs.ca_file, "redfish_auth_type": "basic"},
            "extra": {"compute_node_id": site.world.provider_ids[host]},
        }
        ironic("POST", "/nodes", node)
        ironic("PUT", f"/nodes/{name}/states/power", {"target": f"power {bmcs.power(host)}"})
        record = ironic.settled(name)
        assert record["power_state"], record["last_error"]

    return enroll


def link_as_the_manual_says(ironic, node, hypervisor):
    ironic("PATCH", f"/nodes/{node}", [{"op": "remove", "path": "/extra/compute_node_id"}])
    env = upstream_env({"OS_AUTH_TYPE": "none", "OS_ENDPOINT": ironic.url})
    (lines,) = lines_for(IRONIC).values()
    for line in lines:
        text = line.text.replace("NODE", node).replace("HYPERVISOR_UUID", hypervisor)
        subprocess.run(text, shell=True, check=True, env=env | {"PATH": str(upstream_bin())})


def test_a_host_is_switched_off_and_woken(site, enroll, ironic, bmcs):
    for host in "afg":  # More than one page.
        enroll(f"metal-{host}", host)
    link_as_the_manual_says(ironic, "metal-g", site.world.provider_ids["g"])
    site.run("plan", "-s", "saving_energy", "-o", "off.json")
    status, output = site.apply("off.json")
    assert (status, site.service("g")) == (0, ("down", SWITCHED_OFF)), output
    assert ironic.settled("metal-g")["power_state"] == "power off"
    site.run("plan", "-s", "saving_energy", "-p", "min_free_hosts_num=2", "-o", "on.json")
    status, output = site.apply("on.json")
    assert (status, site.service("g")) == (0, ("up", None)), output
    assert bmcs.resets == [("g", "off"), ("g", "on")]


@pytest.mark.parametrize(
    ("names", "in_maintenance", "why"),
    [
        ((), False, "sees no node in Ironic with extra.compute_node_id="),
        (("one", "two"), False, "several of Ironic's nodes claim f"),
        (("a.example.org",), False, "has another host's name"),
        (("f",), True, "is in maintenance"),
    ],
)
def test_a_node_that_is_in_doubt_is_left_on(site, enroll, ironic, bmcs, names, in_maintenance, why):
    for name in names:
        enroll(name, "f")
    if in_maintenance:
        ironic("PUT", "/nodes/f/maintenance", {"reason": "new disks"})
    status, output = site.apply(switching("off", "f"))
    assert (status, bmcs.resets, site.service("f")) == (1, [], ("up", FREED))
    assert why in output
