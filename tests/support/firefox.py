"""conda-forge's Firefox under Selenium. Playwright drives only its own build of Firefox."""

from contextlib import contextmanager

from selenium import webdriver
from selenium.webdriver.firefox.service import Service

from tests.support.tool_cache import from_conda_forge


@contextmanager
def launched_firefox():
    """Selenium's driver. With both programs named, it downloads nothing."""
    programs, options = from_conda_forge("firefox", "geckodriver"), webdriver.FirefoxOptions()
    options.binary_location = str(programs / "FirefoxApp/firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It would look for updates.
    with webdriver.Firefox(options, Service(str(programs / "geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver
