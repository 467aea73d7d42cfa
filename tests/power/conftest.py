import base64
import logging
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.bmcs import PASSWORD, USER, emulated_bmcs
from tests.support.command import only_cloud, trimtab
from trimtab.api import write_json
from trimtab.applier import journal_file
from trimtab.cli import apply_run
from trimtab.cloud.protocol import SystemClock
from trimtab.sandbox.server import Sandbox

SECRETS = (
    *(USER, "pa55", "$ecret", "wrong-password"),
    base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode(),
)
SERVERS_LOGGERS = ("sushy_tools", "werkzeug")


@pytest.fixture(scope="session")
def bmcs(tmp_path_factory):
    with emulated_bmcs(tmp_path_factory.mktemp("bmcs")) as running:
        yield running


class Site:
    """A sandbox as Nova, and the `trimtab` command with a trimtab.conf."""

    def __init__(self, sandbox):
        self.sandbox, self.world, self.printed = sandbox, sandbox.world, []

    def run(self, *args):
        result = trimtab(*args, "--config", "trimtab.conf")
        self.printed += [result.out, result.err]
        return result

    def apply(self, plan, *flags):
        """The exit status, and all the output on one line."""
        if not isinstance(plan, str):
            write_json("by-hand.json", plan)
        result = self.run(
            "apply", plan if isinstance(plan, str) else "by-hand.json", "--yes", *flags
        )
        return result.status, " ".join(f"{result.out} {result.err}".split())

    def switch(self, name, on):
        with self.sandbox.lock:
            self.world.set_power(name, on)

    def service(self, name):
        with self.sandbox.lock:
            host = self.world.service(name)
        return host.state, host.disabled_reason


@pytest.fixture
def site_of(bmcs, tmp_path, monkeypatch, caplog):
    """Each test ends with a search for credentials in all output, files and debug logs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    for name in ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    caplog.set_level(logging.DEBUG)
    sites = []
    with ExitStack() as stack:

        def start(cloud, clock=None, **variables):
            clock = clock or SystemClock()
            monkeypatch.setattr(apply_run, "SystemClock", lambda: clock)
            sandbox = stack.enter_context(Sandbox(cloud.snapshot(), clock=clock))
            only_cloud(monkeypatch, sandbox.environment | variables)
            sites.append(Site(sandbox))
            bmcs.use(sites[-1].switch, sandbox.world.bmcs.off)
            return sites[-1]

        yield start
    records = [r for r in caplog.get_records("call") if not r.name.startswith(SERVERS_LOGGERS)]
    assert any(record.levelno == logging.DEBUG for record in records)
    files = [each for each in Path().rglob("*") if each.is_file() and each.name != "trimtab.conf"]
    texts = [*map(caplog.handler.format, records), *(each.read_text() for each in files)]
    for text in (*texts, *(text for site in sites for text in site.printed)):
        assert not [secret for secret in SECRETS if secret in text], text
