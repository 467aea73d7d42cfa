"""An operator's whole run against `trimtab serve --demo`."""

import requests
from playwright.sync_api import expect

from tests.support.console import log_in, press


def new_plan(page, **parameters):
    press(page, "Audits", "link")
    expect(page.locator("h1")).to_have_text("Audits")
    press(page, "New audit", "link")
    page.get_by_text("Parameters that every strategy has").press("Enter")
    for name, value in parameters.items():
        page.get_by_label(name, exact=True).fill(str(value))
    press(page, "Create the audit")
    page.locator("#plans td.first a").click()  # It comes with no reload.
    expect(page.locator("#state")).to_have_text("Recommended")


def test_from_the_login_to_the_measured_load(demo, visit):
    address, user, password = demo
    page = visit(address)
    log_in(page, user, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("Keystone refused")
    visit.expect_problem("401")
    log_in(page, user, password)
    expect(page.locator(".zone .cells a")).to_have_count(96)
    assert page.evaluate("document.cookie") == ""

    page.get_by_label("Reason for the pause").fill("<b>upgrade</b>")
    press(page, "Pause automation")
    expect(page.locator("#paused")).to_contain_text("<b>upgrade</b>")
    api = address.removesuffix("dashboard/") + "v1"
    assert requests.get(f"{api}/automation").json()["paused"]
    press(page, "Resume automation")
    expect(page.locator("#automation .badge")).to_have_text("On")

    new_plan(page)
    page.context.set_offline(True)
    expect(page.get_by_role("alert")).to_contain_text("stopped updating")
    page.context.set_offline(False)
    expect(page.locator("#offline")).to_be_hidden()
    visit.expect_problem("ERR_INTERNET_DISCONNECTED")
    press(page, "Cancel the plan")
    expect(page.locator("#state")).to_have_text("Cancelled")

    new_plan(page, max_migrations=3, period=1, granularity=1)
    rows = page.locator("#action-rows tbody tr")
    guests = rows.locator("td.name bdi").all_inner_texts()
    source = rows.first.locator(".trip bdi").first.inner_text()
    rows.first.get_by_role("link", name="Where else").press("Enter")
    expect(page.locator("h1")).to_have_text(f"Where {guests[0]} could go when the plan was made")
    refused = page.locator("#hosts tbody tr", has_text="refused").filter(has_not_text=source).first
    host, why = (refused.locator(cell).inner_text() for cell in (".name", ".why"))
    page.get_by_label("Host", exact=True).fill(host)
    press(page, "Explain")
    expect(page.locator("h1")).to_contain_text(f"{guests[0]} could not move to {host}")
    expect(page.locator(".notice.bad:visible")).to_contain_text(why.partition(";")[0])
    expect(page.locator("#hosts .notice")).to_have_count(0)  # The demo cloud has no warnings.

    page.locator(".context a").press("Enter")
    press(page, f"Skip {guests[-1]}")
    expect(rows.last.locator(".badge")).to_have_text("Skipped")
    press(page, "Start…", "link")
    expect(page.locator("#moves tbody td.name:nth-child(2) bdi")).to_have_text(guests[:-1])
    press(page, "Start the plan")

    expect(page.locator("#state")).to_be_visible()
    page.evaluate("window.isSamePage = true")
    page.get_by_role("link", name="Download its report").focus()
    expect(page.locator("#state")).to_have_text("Succeeded")
    expect(rows.locator(".badge")).to_have_text(["Succeeded", "Succeeded", "Skipped"])
    expect(page.locator("#measurement")).to_contain_text("Measured at")
    expect(page.get_by_role("link", name="Download its report")).to_be_focused()
    assert page.evaluate("window.isSamePage")
    loads = [row.split("\t") for row in page.locator("#load-rows tbody tr").all_inner_texts()]
    gaps = [(float(cells[4]), "not as planned" in cells[5]) for cells in loads]
    assert sum(is_astray for _, is_astray in gaps) == 2  # The two ends of the skipped move.
    assert all((abs(gap) > 0.1) == is_astray for gap, is_astray in gaps)

    with page.expect_download() as saved:
        page.keyboard.press("Enter")
    assert guests[0] in saved.value.path().read_text()

    # A page that is left open notices the logout in another.
    other = page.context.new_page()
    other.goto(f"{address}plans?state=FAILED")
    press(page, "Log out")
    expect(other.locator("h1")).to_have_text("Log in")
    log_in(other, user, password)
    expect(other).to_have_url(f"{address}plans?state=FAILED")
