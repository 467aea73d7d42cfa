"""The command, with the sandbox as Nova and sushy-tools' emulator as the BMCs."""

import socket
import sys
from pathlib import Path

import pytest

from tests.support.bmcs import PASSWORD, USER, system_id, system_path
from tests.support.power import hot_cloud, quiet_cloud, switching
from trimtab.cloud.client.connection import connect
from trimtab.cloud.fake.clock import FakeClock
from trimtab.model.power import FREED, OFF_FAILED, SWITCHED_OFF, WAKE_FAILED


@pytest.fixture
def start(site_of, bmcs):
    def start(cloud=None, addresses=(), more="", **options):
        site = site_of(cloud or quiet_cloud(freed="fg"), FakeClock())
        own = {"cloud_id": connect().identity.id, "username": USER, "password": PASSWORD}
        own |= {"ca_file": bmcs.ca_file} | options
        listed = {host: bmcs.url + system_path(host) for host in "fgxyz"} | dict(addresses)
        lines = ["[DEFAULT]", "debug = true", "[redfish]", *(f"{k} = {v}" for k, v in own.items())]
        lines += ["[redfish_addresses]", *(f"{k} = {v}" for k, v in listed.items()), more]
        Path("trimtab.conf").write_text("\n".join(lines))
        return site

    return start


def test_a_freed_host_is_switched_off_and_woken_when_spare_hosts_are_short(start, bmcs):
    site = start()
    assert site.run("snapshot", "-o", "cloud.json").status == 0
    assert "switch off g" in site.run("plan", "-s", "saving_energy", "-o", "off.json").out
    assert site.apply("off.json", "--dry-run")[0] == 0 and bmcs.logins and not bmcs.resets
    assert site.apply("off.json")[0] == 0
    assert (bmcs.resets, site.service("g")) == ([("g", "off")], ("down", SWITCHED_OFF))
    assert list(Path().rglob("*.jsonl")), "there is no journal to search for credentials"
    site.run("plan", "-s", "saving_energy", "-p", "min_free_hosts_num=2", "-o", "on.json")
    assert site.apply("on.json")[0] == 0
    assert (bmcs.power("g"), site.service("g")) == ("on", ("up", None))


def test_balancing_wakes_a_host_and_moves_guests_to_it(start, bmcs):
    site = start(hot_cloud())
    site.run("plan", "-p", "threshold=50", "-o", "plan.json")
    status, output = site.apply("plan.json")
    assert status == 0, output
    ((woken, power),) = bmcs.resets
    assert (power, len(site.world.state.ids_on[woken])) == ("on", 4)


@pytest.mark.parametrize(
    ("facts", "more"),
    [
        ({"HostName": "F.example.org"}, ""),
        ({"HostName": "MINWINPC", "SerialNumber": "CZ1 "}, "[redfish_serials]\nf = cz1"),
        ({}, f"[redfish_serials]\nf = {system_id('f')}\n[power]\nshutdown = force"),
    ],
)
def test_a_machine_that_proves_to_be_the_host_is_switched_off(start, bmcs, facts, more):
    site = start(more=more)
    bmcs.facts["f"] = facts
    assert (site.apply(switching("off", "f"))[0], bmcs.resets) == (0, [("f", "off")])


def test_a_host_can_have_a_password_of_its_own_and_any_certificate(start, bmcs):
    own = f"[redfish_passwords]\nf = {PASSWORD}"
    site = start(password="wrong-password", ca_file="", insecure="true", more=own)
    assert (site.apply(switching("off", "f", "g"))[0], bmcs.resets) == (1, [("f", "off")])


def refused(site, bmcs):
    """What a run says that leaves the host as it was. Its dry run fails too."""
    assert site.apply(switching("off", "f"), "--dry-run")[0] == 1
    status, output = site.apply(switching("off", "f"))
    assert (status, bmcs.resets, site.service("f")) == (1, [], ("up", FREED)), output
    return output


@pytest.mark.parametrize(
    ("facts", "more", "why"),
    [
        ({"HostName": "a"}, "", "its machine has another host name"),
        ({"HostName": "f"}, "[redfish_serials]\nf = CZ1", "is not of the machine"),
        ({"PowerState": "Off"}, "", "Is it another machine?"),
        ({"PowerState": None}, "", "does not say whether the power is on"),
    ],
)
def test_a_machine_that_may_be_another_is_left_on(start, bmcs, facts, more, why):
    site = start(more=more)
    bmcs.facts["f"] = facts
    assert why in refused(site, bmcs)


@pytest.mark.parametrize(
    ("address", "why"),
    [
        ("{url}" + system_path("g") + "/", "has the same BMC for f, g"),
        ("{url}", "has the same BMC for"),
        ("{url}/redfish/v1/Systems/none", "answers with HTTP 404"),
        (f"https://{USER}:pa55@localhost", "must not hold credentials"),
        ("localhost:pa55", "must look like"),
        ("localhost pa55", "must look like"),
    ],
)
def test_a_wrong_address_is_named(start, bmcs, address, why):
    assert why in refused(start(addresses={"f": address.format(url=bmcs.url)}), bmcs)


def test_a_bmc_that_does_not_answer(start, bmcs):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        site = start(addresses={"f": f"127.0.0.1:{closed.getsockname()[1]}"}, timeout=1)
        assert "does not answer" in refused(site, bmcs)


def test_a_certificate_of_an_unknown_ca_gets_no_password(start, bmcs):
    assert "set [redfish] ca_file" in refused(start(ca_file=""), bmcs) and not bmcs.logins


def test_a_wrong_password_is_tried_once_and_a_host_that_it_cannot_wake_is_marked(start, bmcs):
    site = start(password="wrong-password")
    status, output = site.apply(switching("on", "z"))
    assert (status, site.service("z"), bmcs.logins) == (1, ("down", WAKE_FAILED), 1)
    assert "refuses the user, the password" in output


@pytest.mark.parametrize("status", [200, 400, 401, 500])
def test_a_bmc_that_repeats_the_credentials_is_not_quoted(start, bmcs, status):
    site = start(more="[applier]\npoll_interval = 60")
    bmcs.fault = status
    assert "the BMC of f" in refused(site, bmcs)


def test_without_the_extra_the_message_says_what_to_install(start, bmcs, monkeypatch):
    site = start()
    monkeypatch.setitem(sys.modules, "sushy", None)
    assert "pip install 'trimtab[redfish]'" in refused(site, bmcs)


def test_a_wrong_machine_that_nothing_reveals_is_switched_on_again(start, bmcs):
    site = start(addresses={"f": bmcs.url + system_path("b")}, more="[applier]\npoll_interval = 30")
    status, output = site.apply(switching("off", "f"))
    assert (status, bmcs.resets) == (1, [("b", "off"), ("b", "on")])
    assert site.service("f") == ("up", OFF_FAILED) and "Is it another machine?" in output


def test_a_rehearsal_with_another_clouds_addresses_reaches_no_bmc(start, bmcs):
    site = start(cloud_id="that-of-production")
    assert site.apply(switching("off", "f"))[0] == 0
    assert (site.service("f"), bmcs.logins) == (("down", SWITCHED_OFF), 0)
