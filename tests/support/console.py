"""What an operator does in the dashboard, as steps for Playwright."""

import re

import pytest
from playwright.sync_api import expect

from tests.support.lab import BIN, wait_for
from tests.support.sandbox import environment_for
from tests.support.served import announced, running


@pytest.fixture(scope="session")
def demo(tmp_path_factory):
    """The address, user and password that `trimtab serve --demo` prints."""
    log = tmp_path_factory.mktemp("demo") / "log"
    command = [BIN / "trimtab", "serve", "--demo", "--port", "0"]
    with running(command, log, environment_for({})) as process:
        line = announced(process, log, r"The dashboard is at (.*)\n")
        yield re.fullmatch(r"(\S+) \(user (\S+), password (\S+)\)", line).groups()
    assert "Traceback" not in log.read_text()


def log_in(page, user, password, first_field="User"):
    """By keyboard alone."""
    expect(page.get_by_label(first_field, exact=True)).to_be_focused()
    for text, key in ((user, "Tab"), (password, "Enter")):
        page.keyboard.press("Control+A")
        page.keyboard.type(text)
        page.keyboard.press(key)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).press("Enter")


def find(page, name):
    """Open the page of a host, a guest or an aggregate through the search box."""
    page.get_by_label("Find a host or a guest").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator("h1")).to_have_text(re.compile(f"^(Search for )?{re.escape(name)}$"))
    if page.locator("#table-of-matches").count():
        page.locator("#table-of-matches a").first.press("Enter")
    expect(page.locator("h1")).to_have_text(name)


def run_the_plan(page):
    """Wait for the plan that was just asked for, start it, and wait for its end."""
    press(page, "Start…", "link")
    press(page, "Start the plan")
    expect(page.locator("#state")).to_have_text(re.compile("Succeeded|Failed"))
    assert page.locator("#state").inner_text() == "Succeeded", page.locator("main").inner_text()


def reload_until(page, locator):
    """For a page that does not update itself, after the cloud has changed."""
    wait_for(lambda: page.reload() and locator.count(), "the page to show the change", 120)
