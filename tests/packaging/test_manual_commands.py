"""Every `trimtab …` line in the manual's sh blocks runs. New pages are found by themselves.

A page's lines run in order, in a folder of their own. The cloud `prod`, and that of the OS_*
variables, is a sandbox with a small demo cloud. The service's configuration names an SQLite file.
The console blocks are parsed. tests/lab/test_manual_clients.py runs the `openstack` lines.
"""

import io
import json
import re
import shlex
import signal
import subprocess
import sys
from contextlib import ExitStack
from datetime import timedelta
from functools import cache
from pathlib import Path

import pytest
from msgspec.structs import replace
from typer.main import get_command

from tests.support.command import only_cloud, trimtab
from tests.support.manual import (
    PAGES,
    ROOT,
    SERVICE_CONFIG,
    blocks,
    commands,
    commands_of,
    page_name,
)
from tests.support.plugins import offer_example
from trimtab.api import make_plan, write_json
from trimtab.applier import journal_file
from trimtab.cli import apply_run
from trimtab.cli.main import app
from trimtab.cloud.client.connection import connect
from trimtab.cloud.fake.clock import FakeClock
from trimtab.demo.generate import generate_cloud
from trimtab.sandbox.server import Sandbox

demo = cache(generate_cloud)


def small_cloud():
    """Few guests, so that a drain is quick."""
    cloud = demo(hosts=24)
    return replace(cloud, instances=cloud.instances[::5])


def a_day_of_load():
    """Hourly, for the guests of cloud.json."""
    rows = ["timestamp,instance,cpu_percent,ram_mb"]
    for hours in reversed(range(24)):
        at = (demo().taken_at - timedelta(hours=hours)).isoformat()
        rows += [f"{at},{g.id},{g.usage.cpu_percent},{g.usage.ram_mb}" for g in demo().instances]
    return "\n".join(rows)


# A file that a line reads, and that no earlier line of its page wrote: its text, or its record.
FILES = {
    "cloud.json": demo,
    "plan.json": lambda: make_plan(demo(), parameters={"threshold": 22}),
    "day.csv": a_day_of_load,
    "nova.conf": lambda: "[filter_scheduler]\nenabled_filters = ComputeFilter\n",
    "trimtab.conf": lambda: "[DEFAULT]\n",
}

# Lines that hold one of these words are only parsed.
CANNOT_RUN = {
    "PLAN": "it needs a plan of the service, so tests/lab/test_manual_clients.py runs it",
}


def parse(words):
    """Raises for an unknown command or flag, a missing argument or a value of the wrong kind."""
    command, words = get_command(app), list(words)
    while hasattr(command, "commands"):
        command = command.commands[words.pop(0)]
    command.make_context("trimtab", words)


def serve_briefly(words):
    """Both servers print the variables that lead to them once they listen."""
    command = [sys.executable, "-m", "trimtab", *words, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any(line.startswith("export OS_") for line in process.stdout), words
        finally:
            process.send_signal(signal.SIGTERM)
            process.communicate()
    assert process.returncode in (0, 130), words  # 130 if it was still starting its workers.


class Hurried(FakeClock):
    def sleep(self, seconds):
        """Long enough for a migration, which saves looking at it again and again."""
        super().sleep(max(seconds, 120))


@pytest.fixture
def working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (site := tmp_path / "site-packages").mkdir()
    offer_example(site, monkeypatch)
    clock = Hurried()
    monkeypatch.setattr(apply_run, "SystemClock", lambda: clock)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"yes\n" * 100)))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.getsignal(number))
        variables = stack.enter_context(Sandbox(small_cloud(), clock=clock)).environment
        login = {name[3:].lower(): value for name, value in variables.items()}
        prod = {"region_name": login.pop("region_name"), "auth": login}
        Path("clouds.yaml").write_text(json.dumps({"clouds": {"prod": prod}}))
        only_cloud(monkeypatch, variables | {"OS_CLIENT_CONFIG_FILE": f"{tmp_path}/clouds.yaml"})
        yield


def force_down_hosts(words):
    """As the `openstack` line does that comes before an evacuation."""
    nova = connect("prod").compute
    for service in nova.field("/os-services", "services"):
        if service["host"] in words:
            nova.send("PUT", f"/os-services/{service['id']}", {"forced_down": True})


def provide_files(words):
    for before, word in zip(["", *words], words, strict=False):
        if word in FILES and before not in ("-o", "--output") and not Path(word).exists():
            content = FILES[word]()
            if isinstance(content, str):
                Path(word).write_text(content)
            else:
                write_json(word, content)


def with_a_service(words):
    """The words, with the configuration of a service whose tables have been made."""
    config = Path("service.conf")
    if SERVICE_CONFIG in words and not config.exists():
        lines = ["[database]", f"connection = sqlite:///{Path.cwd()}/service.db"]
        lines += ["[filter_scheduler]", "enabled_filters = ComputeFilter"]
        config.write_text("\n".join(lines))
        assert trimtab("db", "upgrade", "--config", config.name).status == 0
    return [config.name if word == SERVICE_CONFIG else word for word in words]


@pytest.mark.parametrize("page", list(filter(commands_of, PAGES)), ids=page_name)
def test_the_commands_of_a_page_run(page, working_folder):
    for words in commands_of(page):
        if CANNOT_RUN.keys() & words:
            parse(words)
            continue
        provide_files(words)
        if words[0] == "evacuate":
            force_down_hosts(words)
        if words[0] in ("sandbox", "serve") and "--sample-config" not in words:
            serve_briefly(words)
            continue
        done = trimtab(*with_a_service(words))
        fine = (0, 1) if words[0] == "check" else (0,)  # It may find something.
        assert done.status in fine, f"trimtab {shlex.join(words)}\n{done.out}{done.err}"


def test_the_commands_of_console_blocks_parse():
    text = "".join(block for page in PAGES for block in blocks(page, "console"))
    typed = re.findall(r"^\$ (trimtab .*)", text.replace("\\\n", ""), re.MULTILINE)
    assert typed
    for words in commands("\n".join(typed)):
        parse(words)


def test_the_tutorials_plan_is_the_one_that_it_shows(working_folder):
    page = ROOT / "docs/tutorial.md"
    words = next(words for words in commands_of(page) if words[0] == "plan")
    provide_files(words)
    printed = " ".join(trimtab(*words).out.split())
    for piece in blocks(page, "text")[0].split("..."):
        assert " ".join(piece.split()) in printed


def test_each_exception_is_still_needed():
    assert CANNOT_RUN.keys() <= {w for page in PAGES for words in commands_of(page) for w in words}


def test_lines_are_read_as_a_shell_reads_them():
    text = "make demo  # it's short\nA=1 bin/trimtab plan \\\n -p 'x=[1,\n2]' > out\ntrimtab demo\n"
    assert list(commands(text)) == [["plan", "-p", "x=[1,\n2]"], ["demo"]]


@pytest.mark.parametrize("line", ["db upgrade", "db upgrade --config a --fast", "serve --port x"])
def test_a_wrong_line_does_not_parse(line):
    with pytest.raises(Exception, match=r"Missing|No such option|not a valid"):
        parse(line.split())
