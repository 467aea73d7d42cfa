"""An operator's jobs in a browser, against the real Keystone and Nova, on MariaDB."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium, visit  # noqa: F401
from tests.support.console import find, log_in, press, reload_until, run_the_plan
from tests.support.lab import wait_for
from tests.support.served import Served, mariadb_database

HOST = "compute-1"


@pytest.fixture
def credential(lab):
    """The id and secret of a restricted application credential of the administrator."""
    path = f"/users/{lab.session('admin').get_user_id()}/application_credentials"
    reply = lab.keystone.post(path, json={"application_credential": {"name": "console"}})
    made = reply.json()["application_credential"]
    yield made["id"], made["secret"]
    lab.keystone.delete(f"{path}/{made['id']}")


@pytest.fixture
def guest(lab):
    lab.set_metadata(made := lab.boot("web-1", HOST), {"team": "blue"})
    return made


@pytest.fixture
def address(lab, guest, tmp_path):
    extra = (
        f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n[applier]\npoll_interval = 0.5\nscheduler_lag = 0"
    )
    with mariadb_database(lab) as url, Served(tmp_path, lab, extra, url, register=False) as served:
        wait_for(lambda: served.call("GET", "/v1/data_model").ok, "the first reading")
        yield f"{served.url}/dashboard/"
    assert "Traceback" not in served.log.read_text()


def test_a_host_is_drained_and_given_back_and_its_guest_kept_in_place(
    lab,
    address,
    guest,
    credential,
    visit,  # noqa: F811
):
    def service():
        (found,) = lab.compute.get(f"/os-services?binary=nova-compute&host={HOST}").json()[
            "services"
        ]
        return found["status"], found["disabled_reason"]

    page = visit(f"{address}drain?host={HOST}")
    press(page, "Application credential", "link")
    log_in(page, "no-such-id", credential[1], "Credential's id")
    expect(page.get_by_role("alert")).to_contain_text("refused this application credential")
    visit.expect_problem("401")
    log_in(page, *credential, "Credential's id")
    page.get_by_label("Reason").fill("A new fan")
    press(page, "Make the plan")
    run_the_plan(page)
    assert service() == ("disabled", "A new fan") and lab.host_of(guest) != HOST

    find(page, HOST)
    press(page, "Give back…", "link")
    page.get_by_label("Also move back the 1 guest").check()
    press(page, "Make the plan")
    run_the_plan(page)
    assert service() == ("enabled", None) and lab.host_of(guest) == HOST

    for button, mark in (("Keep in place…", {"optimize": "false"}), ("Let it move again…", {})):
        find(page, "web-1")
        reload_until(page, page.get_by_role("button", name=button))
        press(page, button)
        run_the_plan(page)
        assert lab.server(guest)["metadata"] == {"team": "blue", **mark}
    press(page, "Log out")
    expect(page.locator("h1")).to_have_text("Log in")
