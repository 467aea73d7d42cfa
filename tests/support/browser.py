"""Debian's Chromium under Playwright. A conftest imports the fixtures `chromium` and `visit`."""

from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.debian import installed

_WAIT_MS = 120_000  # Only a failing test waits this long; a busy machine must not fail one.


def chromium_path():
    return installed("chromium", "fonts-liberation")


@contextmanager
def launched():
    expect.set_options(timeout=_WAIT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium_path(), args=["--disable-gpu", "--disable-quic"]
        )
        try:
            yield browser
        finally:
            browser.close()


class Visits:
    """`visit(address)` opens a file or a URL and gives Playwright's page.

    Keywords go to `new_context`: `color_scheme`, `viewport`, `java_script_enabled`.
    A request for any other file or origin is stopped. That, an error in the console and a breach
    of the content security policy all land in `problems`, which must be empty when the test ends.
    """

    def __init__(self, browser):
        self._browser, self._contexts = browser, []
        self.problems = []

    def __call__(self, address, **options):
        url = address if isinstance(address, str) else address.resolve().as_uri()
        context = self._browser.new_context(
            **{"viewport": {"width": 1280, "height": 900}} | options
        )
        self._contexts.append(context)
        context.set_default_timeout(_WAIT_MS)
        context.route(lambda other: _origin(other) != _origin(url), self._stop)
        context.on("console", self._heard)
        context.on("weberror", lambda failure: self.problems.append(f"script: {failure.error}"))
        page = context.new_page()
        page.goto(url)
        return page

    def expect_problem(self, text):
        """For a test that provokes one, such as a status of 403."""
        assert any(text in problem for problem in self.problems), self.problems
        self.problems[:] = [problem for problem in self.problems if text not in problem]

    def close(self):
        for context in self._contexts:
            context.close()

    def _stop(self, route):
        self.problems.append(f"outside request: {route.request.url}")
        route.abort()

    def _heard(self, message):
        if message.type == "error":
            self.problems.append(f"console: {message.text}")


def _origin(url):
    parts = urlsplit(url)
    return parts.scheme, parts.path if parts.scheme == "file" else parts.netloc


@pytest.fixture(scope="session")
def chromium():
    with launched() as browser:
        yield browser


@pytest.fixture
def visit(chromium):
    visits = Visits(chromium)
    yield visits
    visits.close()
    assert visits.problems == []
