"""Real commands, and what a later run can learn of them."""

import os
import signal
import time
from pathlib import Path

import pytest

from trimtab.errors import InputError
from trimtab.rolling.hooks import Ending, ShellHooks, why_cannot_start
from trimtab.rolling.state import FileStore


def eventually(question):
    deadline = time.monotonic() + 120
    while not (answer := question()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return answer


@pytest.fixture
def hooks(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return ShellHooks(tmp_path, 120)


def test_the_host_is_a_variable_and_the_output_is_kept(hooks):
    name = "a'; touch oops; $(touch oops)"
    hooks.start("x", 'echo "$TRIMTAB_HOST"; cat; echo bad >&2; exit 3', name)
    assert eventually(lambda: hooks.poll("x")) == Ending("failed", "ended with status 3")
    assert Path(hooks.log("x")).read_text() == f"{name}\nbad\n"
    assert not Path("oops").exists()


def test_a_timeout_ends_the_hook_with_its_children(tmp_path):
    hooks = ShellHooks(tmp_path, 0.2)
    hooks.start("x", "sleep 1000 & sleep 1000", "A")
    assert "timeout" in eventually(lambda: hooks.poll("x")).words
    eventually(lambda: not hooks._is_locked("x"))


def test_a_later_run_waits_for_the_hook_and_learns_its_result(hooks, tmp_path):
    hooks.start("x", "until [ -e go ]; do sleep 0.05; done", "A")
    later = ShellHooks(tmp_path, 120)
    assert later.poll("x") is None
    Path("go").touch()
    assert eventually(lambda: later.poll("x")).kind == "succeeded"
    assert eventually(lambda: hooks.poll("x")).kind == "succeeded"
    assert later.poll("never started").kind == "lost"


def test_a_hook_that_outlives_its_runner_counts_as_running(hooks):
    hooks.start("x", "echo $PPID > p; mv p runner; until [ -e go ]; do sleep 0.05; done", "A")
    eventually(Path("runner").exists)
    os.kill(int(Path("runner").read_text()), signal.SIGKILL)
    assert [hooks.poll("x") for _ in range(3)] == [None] * 3
    Path("go").touch()
    assert eventually(lambda: hooks.poll("x")).kind == "lost"


def test_a_daemon_that_the_hook_leaves_does_not_hold_it_up(hooks):
    hooks.start("x", "sleep 1000 & echo $! > daemon", "A")
    assert eventually(lambda: hooks.poll("x")).kind == "succeeded"
    os.kill(int(Path("daemon").read_text()), signal.SIGKILL)


@pytest.mark.parametrize(
    ("text", "message"), [("{", "is damaged"), ('{"version": 2}', "upgrade trimtab")]
)
def test_a_record_that_cannot_be_read_is_an_error(tmp_path, text, message):
    (tmp_path / "state.json").write_text(text)
    with pytest.raises(InputError, match=message):
        FileStore(tmp_path).load()


@pytest.mark.parametrize(
    "command",
    ["sh x", "cd /; ./x", "if x; then y; fi", "A=1 x", "$X y", "'a b'", "f () { x; }; f", ". ./x"],
)
def test_what_only_the_shell_can_judge_may_start(command):
    assert why_cannot_start(command) is None


def test_a_script_needs_its_folder_and_its_mode(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("patch.sh").touch()
    assert "chmod +x ./patch.sh" in why_cannot_start("./patch.sh")
    Path("patch.sh").chmod(0o700)
    assert "write ./patch.sh" in why_cannot_start("patch.sh; true")
    assert why_cannot_start("./patch.sh") is None
