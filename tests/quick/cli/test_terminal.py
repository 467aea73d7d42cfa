"""Colour and the progress bar, on a real pseudo-terminal; and plain text in a pipe."""

import os
import pty
import re
import subprocess
import sys
import termios
from concurrent.futures import ThreadPoolExecutor
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from unittest.mock import patch

import msgspec
import pytest

from tests.support.applying import Bench, move, plan_of
from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from trimtab.applier import journal_file
from trimtab.cli import apply_run, maintain_run
from trimtab.cli.inputs import Inputs
from trimtab.cli.main import run
from trimtab.sandbox.server import Sandbox

NAME = "[blink]:smile:\x1b[2J[/x]"  # Rich's markup, an emoji code, and a terminal's code.
SHOWN = "[blink]:smile:\\x1b[2J[/x]"
CODES = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
COLOUR = re.compile(r"\x1b\[(\d+;)*(3|9)\d[;m]")
APPLY = ("apply", "plan.json", "--yes")


@pytest.fixture(autouse=True)
def bench(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    only_cloud(monkeypatch, {})
    Cloud(*"AB").guest(NAME, "A").write(tmp_path / "cloud.json")
    plan = plan_of(move("g1", "A", "B", instance_name=NAME), move("g2", "A", "B"))
    Path("plan.json").write_bytes(msgspec.json.encode(plan))
    bench = Bench(Cloud(*"ABCD").guest("g1", "A").guest("g2", "A"))
    for module in (apply_run, maintain_run):
        monkeypatch.setattr(module, "open_cloud", lambda _: (bench.cloud, bench.clock))
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.setenv("COLUMNS", "80")
    monkeypatch.delenv("NO_COLOR", raising=False)
    return bench


def run_to(stream, *words):
    with (
        patch.object(sys, "argv", ["trimtab", *words]),
        redirect_stdout(stream),
        redirect_stderr(stream),
        pytest.raises(SystemExit) as ended,
    ):
        run()
    return ended.value.code


def on_a_terminal(*words, encoding="utf-8"):
    """The exit status, and all that reached the screen."""
    screen, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))

    def read():
        seen = b""
        with suppress(OSError):  # Linux says so when the other end closes.
            while chunk := os.read(screen, 4096):
                seen += chunk
        os.close(screen)
        return seen.decode(encoding).replace("\r\n", "\n")

    with ThreadPoolExecutor(1) as pool:
        text = pool.submit(read)
        with open(device, "w", encoding=encoding) as stream:
            status = run_to(stream, *words)
        return status, text.result()


@pytest.mark.parametrize(
    "words", ["drain cloud.json A", f"explain cloud.json {NAME} B"], ids=["drain", "explain"]
)
def test_colour_changes_no_word_and_no_column(words):
    _, text = on_a_terminal(*words.split())
    assert "\x1b[1m" in text and SHOWN in text
    assert CODES.sub("", text).rpartition("\r")[2] == trimtab(*words.split()).out


def test_a_verdict_is_green_and_an_error_is_red():
    assert "\x1b[32mSolved\x1b[0m: " in on_a_terminal("drain", "cloud.json", "A")[1]
    assert "\x1b[1;31mtrimtab: error:\x1b[0m" in on_a_terminal("drain", "cloud.json", "Z")[1]


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_apply_draws_a_bar_and_shows_names_as_text(encoding):
    status, text = on_a_terminal(*APPLY, encoding=encoding)
    plain = CODES.sub("", text)
    assert status == 0
    assert all(f"Actions ended: {ended} of 2" in plain for ended in range(3))
    assert re.search(rf"\x1b\[32m[\d:]+  move-1 \({re.escape(SHOWN)}\)  done", text)
    assert "\x1b[2J" not in text and "\\u" not in text
    assert text.index("\x1b[?25h") < text.index("started")  # The cursor is back at once.
    assert plain.endswith("2 actions: 2 done.\n")


def test_maintain_counts_the_patched_hosts(bench, monkeypatch):
    monkeypatch.setattr(Inputs, "read", lambda *_: bench.fake_cloud.snapshot())
    hurried = bench.clock.sleep
    monkeypatch.setattr(bench.clock, "sleep", lambda seconds: hurried(max(seconds, 30)))
    status, text = on_a_terminal("maintain", "A", "B", "--hook", "true", "--yes")
    assert status == 0, text
    assert all(f"Hosts patched: {done} of 2" in CODES.sub("", text) for done in range(3))
    assert re.search(r"\x1b\[32m[\d:]+  A: patched", text)


def test_no_color_keeps_the_bar_and_drops_the_colour(monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    _, text = on_a_terminal(*APPLY)
    assert "Actions ended: 2 of 2" in text and not COLOUR.search(text)


def test_a_dumb_terminal_gets_no_codes(monkeypatch):
    monkeypatch.setenv("TERM", "dumb")
    status, text = on_a_terminal(*APPLY)
    assert (status, "\x1b" in text) == (0, False)


def test_json_on_a_terminal_has_no_bar():
    status, text = on_a_terminal(*APPLY, "--format", "json")
    assert status == 0
    assert [msgspec.json.decode(line) for line in text.splitlines()][-1]["succeeded"]


def test_a_run_ends_well_after_its_terminal_has_closed(bench, monkeypatch):
    screen, device = pty.openpty()
    open_ends, sleep = [screen], bench.clock.sleep

    def close_and_sleep(seconds):
        while open_ends:
            os.close(open_ends.pop())
        sleep(seconds)

    monkeypatch.setattr(bench.clock, "sleep", close_and_sleep)
    with open(device, "w") as stream:
        assert run_to(stream, *APPLY) == 0
    assert (open_ends, bench.host_of("g1"), bench.host_of("g2")) == ([], "B", "B")


def test_piped_output_is_plain_and_does_not_load_rich(bench):
    plan = {"version": 1, "moves": [], "actions": [{"action_type": "nop", "input_parameters": {}}]}
    Path("plan.json").write_bytes(msgspec.json.encode(plan))
    code = f"""
import contextlib, sys
from trimtab.cli.main import run
for sys.argv[1:] in ({APPLY}, ["topology", "cloud.json"], ["check", "missing.json"]):
    with contextlib.suppress(SystemExit):
        run()
print("rich" in sys.modules)
"""
    with Sandbox(bench.fake_cloud.snapshot()) as sandbox:
        environment = os.environ | sandbox.environment
        text = subprocess.check_output(
            [sys.executable, "-c", code], env=environment, stderr=subprocess.STDOUT, text=True
        )
    assert all(words in text for words in ("1 action: 1 done.", "Zones", "trimtab: error:"))
    assert "\x1b" not in text and text.endswith("False\n")
