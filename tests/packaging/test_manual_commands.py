"""The manual's `trimtab` lines run. New pages are found by themselves.

A page's lines run in order, in a folder of their own. Each example from a command's help runs
alone. The cloud `prod`, and that of the OS_* variables, is a sandbox with a small demo cloud.
"""

import io
import os
import re
import signal
import subprocess
import sys
from contextlib import ExitStack
from glob import glob
from pathlib import Path
from subprocess import PIPE, STDOUT

import pytest

from tests.packaging.example_files import cloud_to_patch, provide_files, small_cloud
from tests.support.command import only_cloud_is_prod, trimtab
from tests.support.manual import COMMANDS, SERVICE_CONFIG, blocks, lines_for
from tests.support.plugins import offer_example
from trimtab.applier import journal_file
from trimtab.cli import apply_run
from trimtab.cloud.client.connection import connect
from trimtab.cloud.fake.clock import FakeClock
from trimtab.sandbox.server import Sandbox

RUNS = lines_for(COMMANDS)
RUNS |= {line.text: [line] for line in RUNS.pop("docs/commands.md")}

# It stands in for ssh, and reaches no host.
SSH = '#!/bin/sh\necho "$*" >> "{log}"\n'


def serve_briefly(words):
    """Both servers say where they listen, once they do."""
    port = [] if words[:2] == ["serve", "--config"] else ["--port", "0"]
    command = [sys.executable, "-m", "trimtab", *words, *port]
    with subprocess.Popen(command, stdout=PIPE, stderr=STDOUT, text=True) as process:
        try:
            assert any(re.search("^export OS_|Serving on", line) for line in process.stdout), words
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()
    assert process.returncode in (0, 130), words  # 130 if it was still starting its workers.


class Hurried(FakeClock):
    def sleep(self, seconds):
        """Long enough for a migration, which saves looking at it again and again."""
        super().sleep(max(seconds, 120))


@pytest.fixture
def working_folder(tmp_path, monkeypatch, lines):
    monkeypatch.chdir(tmp_path)
    (site := tmp_path / "site-packages").mkdir()
    offer_example(site, monkeypatch)
    (ssh := tmp_path / "ssh").write_text(SSH.format(log=tmp_path / "ssh.log"))
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    cloud = cloud_to_patch() if any("maintain" in line.words for line in lines) else small_cloud()
    clock = Hurried()
    monkeypatch.setattr(apply_run, "SystemClock", lambda: clock)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"yes\n" * 100)))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        variables = stack.enter_context(Sandbox(cloud, clock=clock)).environment
        only_cloud_is_prod(monkeypatch, variables, tmp_path)
        yield


def force_down_hosts(words):
    """As the `openstack` line does that comes before an evacuation."""
    nova = connect("prod").compute
    for service in nova.field("/os-services", "services"):
        if service["host"] in words:
            nova.send("PUT", f"/os-services/{service['id']}", {"forced_down": True})


def arguments(line):
    """What a shell would pass, with the files that the line reads in place."""
    words = ["trimtab.conf" if word == SERVICE_CONFIG else word for word in line.words[1:]]
    provide_files(words)
    return [each for word in words for each in ("*" in word and sorted(glob(word))) or [word]]


def without_figures(text):
    return re.sub(r"\d[\d,.]*\d|\d", "0", " ".join(text.split()))


def assert_the_hook_ran(words):
    """Each of its two calls, and the check, reached the same hosts, once each."""
    calls = Path("ssh.log").read_text().splitlines()
    upgraded, rebooted, checked = (
        sorted(re.search(r"node-\d+", call)[0] for call in calls if part in call)
        for part in ("dist-upgrade", "systemctl reboot", "reboot-required")
    )
    assert len(upgraded) > 4 and upgraded == rebooted == sorted(set(upgraded))
    assert checked == (upgraded if "--check" in words else [])


@pytest.mark.parametrize("lines", RUNS.values(), ids=RUNS)
def test_the_commands_run(lines, working_folder):
    for line in lines:
        words = arguments(line)
        if words[0] == "evacuate" and "prod" in words:
            force_down_hosts(words)
        if words[0] in ("sandbox", "serve") and "--sample-config" not in words:
            serve_briefly(words)
            continue
        done = trimtab(*words)
        fine = (0, 1) if words[0] == "check" else (0,)  # It may find something.
        assert done.status in fine, f"{line.text}\n{done.out}{done.err}"
        for piece in line.shown.split("..."):
            assert without_figures(piece) in without_figures(done.out), line.text
        if "./patch.sh" in words:
            assert_the_hook_ran(words)


@pytest.mark.parametrize("lines", [RUNS["docs/tutorial.md"]], ids=["tutorial"])
def test_the_first_plan_is_the_one_that_the_page_shows(lines, working_folder):
    line = next(line for line in lines if line.words[1] == "plan")
    printed = " ".join(trimtab(*arguments(line)).out.split())
    for piece in blocks("docs/tutorial.md", "text")[0].split("..."):
        assert " ".join(piece.split()) in printed
