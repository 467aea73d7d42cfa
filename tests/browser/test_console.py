"""The jobs of the console, each from its button to its effect, on a small cloud in the sandbox."""

import pytest
from playwright.sync_api import expect

from tests.support.clouds import Cloud
from tests.support.console import find, press, reload_until, run_the_plan
from tests.support.lab import wait_for
from tests.support.served import Served
from trimtab.sandbox.server import Sandbox

PHONE = {"viewport": {"width": 360, "height": 740}}


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    cloud = Cloud("node-1", "node-2", "node-3", "node-4").aggregate("rack-1", "node-1", "node-2")
    cloud.guest("web-1", "node-1", 6).guest("db-1", "node-3", 1).guest("db-2", "node-4", 1)
    cloud.group("anti-affinity", "db-1", "db-2")
    folder, quick = tmp_path_factory.mktemp("console"), "[applier]\npoll_interval = 0.1"
    with (
        Sandbox(cloud.snapshot()) as sandbox,
        Served(folder, extra=quick, cloud=sandbox.environment) as served,
    ):
        wait_for(lambda: served.call("GET", "/v1/data_model").ok, "the first reading", 120)
        yield f"{served.url}/dashboard/"
    assert "Traceback" not in served.log.read_text()


def is_on_the_screen(locator):
    box, width = locator.bounding_box(), locator.page.viewport_size["width"]
    return box["x"] >= 0 and box["x"] + box["width"] <= width


def test_a_host_is_drained_and_given_back_on_a_phone(address, visit):
    page = visit(address, **PHONE)
    page.get_by_title("node-1: ").click()
    expect(page.locator("#guests tbody tr")).to_contain_text(["web-1"])
    press(page, "Drain…", "link")
    page.get_by_label("Reason").fill("A new fan")
    press(page, "Make the plan")
    press(page, "Skip disable node-1")
    expect(page.locator(".notice:visible")).to_contain_text("1 other action needs it")
    press(page, "Skip them all")
    press(page, "Restore disable node-1")
    expect(page.locator("#action-rows .badge")).to_have_text(["Pending", "Pending"])
    assert all(map(is_on_the_screen, page.locator("#action-rows :is(.badge, button)").all()))
    run_the_plan(page)

    press(page, "Cloud", "link")
    page.locator("#disabled").get_by_role("link", name="node-1").press("Enter")
    press(page, "Give back…", "link")
    page.get_by_label("Also move back the 1 guest").check()
    press(page, "Make the plan")
    run_the_plan(page)
    find(page, "node-1")
    expect(page.locator("#state")).to_have_text("In service")
    expect(page.locator("#guests tbody tr")).to_contain_text(["web-1"])
    expect(page.locator("#moves .badge")).to_have_text(["Moved", "Moved"])


def test_a_guest_is_moved_returned_and_kept_in_place(address, visit):
    page = visit(address)
    find(page, "db-1")
    expect(page.locator("#hosts tbody tr", has_text="node-4")).to_contain_text("anti-affinity")
    press(page, "Move here: db-1 to node-2")
    expect(page.locator("h1")).to_have_text("Move db-1 from node-3 to node-2.")
    run_the_plan(page)
    press(page, "Undo…", "link")
    press(page, "Make the plan")
    run_the_plan(page)
    page.locator("#action-rows td.name a").press("Enter")
    expect(page.locator("#moves .trip")).to_have_text(["node-2 → node-3", "node-3 → node-2"])
    press(page, "Keep in place…")
    run_the_plan(page)
    find(page, "db-1")
    reload_until(page, page.get_by_text("It cannot move now"))
    expect(page.locator("#its-host")).to_have_text("Guest on node-3")


def test_an_aggregate_is_planned_empty_and_a_late_start_changes_nothing(address, visit):
    page = visit(address)
    find(page, "rack-1")
    press(page, "Drain…", "link")
    page.get_by_role("button", name="Make the plan").dblclick()
    press(page, "Start…", "link")
    expect(page.locator("#others li")).to_have_text(["disable node-1", "disable node-2"])
    other = page.context.new_page()
    other.goto(f"{address}audits?q=rack-1")
    other.locator("#audits td.name a").click()  # Playwright refuses this if there are two.
    other.locator("#plans td.first a").click()
    press(other, "Cancel the plan")
    expect(other.locator("#state")).to_have_text("Cancelled")
    press(page, "Start the plan")
    expect(page.get_by_role("alert")).to_contain_text("no longer waiting to be started")


def test_a_continuous_audit_from_its_preview_to_its_stop(address, visit):
    page = visit(f"{address}new-audit")
    page.get_by_label("threshold", exact=True).fill("30")
    page.get_by_label("rack-1").check()
    expect(page.get_by_label("Interval")).to_be_hidden()
    page.get_by_label("Continuously").check()
    page.get_by_label("Interval").fill("0 22 * * *")
    page.get_by_label("From, in UTC").fill("2040-01-01T00:00")
    page.get_by_label("Name", exact=True).fill("night")
    page.keyboard.press("Enter")
    expect(page.locator("#preview")).to_contain_text("aggregate rack-1. It has 2 hosts")
    with page.context.expect_page() as opened:
        press(page, "Try it once")
    expect(opened.value.locator("#its-audit")).to_contain_text("Trial of night")
    opened.value.close()
    press(page, "Create the audit")
    expect(page.locator("#next-run")).to_contain_text("2040-01-01 22:00 UTC")
    press(page, "Edit…", "link")
    page.get_by_label("Interval").fill("0 3 * * *")
    press(page, "Save the changes")
    expect(page.locator("#next-run")).to_contain_text("2040-01-01 03:00 UTC")
    press(page, "Pause")
    expect(page.locator("#state")).to_have_text("Paused")
    press(page, "Resume")
    expect(page.locator("#state")).to_have_text("Active")
    page.goto(address)
    expect(page.locator("#summary .context")).to_contain_text("30% CPU, by the audit night")
    page.go_back()
    press(page, "Stop…", "link")
    press(page, "Stop the audit")
    expect(page.locator("#state")).to_have_text("Stopped")
