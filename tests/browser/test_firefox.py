"""The main pages, and a report's search, in Firefox."""

import pytest
from selenium.common.exceptions import StaleElementReferenceException
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait

from tests.support.firefox import launched_firefox
from trimtab.demo.generate import generate_cloud
from trimtab.report.html.report import report_page


class Tab:
    """Each step waits for its element, since a page may be loading or renewing itself."""

    def __init__(self, driver):
        self.driver = driver
        self._wait = WebDriverWait(driver, 120, 0.1, [StaleElementReferenceException])

    def on(self, selector, act, text=""):
        def attempt(driver):
            found = [e for e in driver.find_elements("css selector", selector) if text in e.text]
            return found and [act(found[0])]

        return self._wait.until(attempt, f"{selector} with {text!r}")[0]

    def see(self, selector, text=""):
        return self.on(selector, lambda element: element.text, text)

    def click(self, selector, text=""):
        self.on(selector, lambda element: element.click(), text)

    def type(self, selector, *keys):
        self.on(selector, lambda element: element.send_keys(*keys))


@pytest.fixture(scope="module")
def tab():
    with launched_firefox() as driver:
        yield Tab(driver)


def test_from_the_login_through_a_host_and_a_guest_to_a_plan(demo, tab):
    address, user, password = demo
    tab.driver.get(address)
    tab.type("[name=user]", user, Keys.TAB, password, Keys.ENTER)
    tab.see("#map h2", "Heat map")
    tab.click(".masthead a", "Hosts")
    host = tab.see("#table-of-hosts td.name a")
    tab.type(".finder input", host, Keys.ENTER)
    tab.see("#guests h2", "Guests")
    guest = tab.see("#guests td.name a")
    tab.click("#guests td.name a")
    assert tab.see("#its-host") == f"Guest on {host}"
    tab.click("button", "Keep in place")
    tab.see("h1", f"Keep {guest} in place")  # Only the script leads on from the audit's page.
    tab.click("#cancel")
    tab.see("#state", "Cancelled")
    tab.click(".masthead a", "Capacity")
    tab.see(".masthead [aria-current]", "Capacity")
    tab.click(".masthead a", "Audits")
    tab.click("a", "New audit")
    assert not tab.on("[name=interval]", lambda element: element.is_displayed())
    tab.click("[value=CONTINUOUS]")
    tab.type("[name=interval]", "600", Keys.ENTER)
    tab.see("#preview", "It has 96 hosts")
    tab.click("button", "Log out")
    tab.see("h1", "Log in")


def test_a_reports_search_finds_a_guest_among_the_compressed_rows(tab, tmp_path):
    cloud = generate_cloud(hosts=12)
    guest, html = cloud.instances[-1], report_page(cloud, None).html
    assert guest.id not in html
    (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
    tab.driver.get(path.as_uri())
    tab.type("#find input", guest.id)
    tab.see("#find [role=status]", "1 found")
    assert tab.see("#find tbody td.name bdi") == guest.name
