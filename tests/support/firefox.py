"""conda-forge's Firefox under Selenium. Playwright drives only its own build of Firefox."""

import os
from contextlib import contextmanager
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.firefox.service import Service

from tests.support.debian import run_in


def _programs():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "openstack-lab"
    home = cache / "firefox-env"
    if not (home / "ready").exists():
        cache.mkdir(parents=True, exist_ok=True)
        create = ["micromamba", "create", "-yq", "-r", cache / "mamba", "-p", home]
        run_in(cache, *create, "--override-channels", "-c", "conda-forge", "firefox", "geckodriver")
        (home / "ready").touch()
    return home / "bin"


@contextmanager
def launched_firefox():
    """Selenium's driver. With both programs named, it downloads nothing."""
    programs, options = _programs(), webdriver.FirefoxOptions()
    options.binary_location = str(programs / "FirefoxApp/firefox")
    options.add_argument("-headless")
    options.set_preference("network.dns.disabled", True)  # It would look for updates.
    with webdriver.Firefox(options, Service(str(programs / "geckodriver"))) as driver:
        driver.set_window_size(1280, 900)
        yield driver
