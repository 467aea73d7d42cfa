"""`trimtab maintain` with real hooks, against the cloud in memory or the sandbox."""

import io
import json
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from tests.support.terms import under
from trimtab.applier import journal_file
from trimtab.cli import apply_run, maintain_run
from trimtab.cli.inputs import Inputs
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.errors import InputError
from trimtab.model.snapshot import CloudIdentity
from trimtab.model.tenants import TenantTerms
from trimtab.sandbox.server import Sandbox

HOOK = 'echo "$TRIMTAB_HOST" >> patched'


class Hurried(FakeClock):
    def sleep(self, seconds):
        super().sleep(max(seconds, 30))


def cloud():
    made = Cloud(*"ABC").zone("east", *"ABC").guest("web", "A").guest("one", "B").guest("two", "B")
    return made.group("affinity", "one", "two")


@pytest.fixture(autouse=True)
def clock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    clock = Hurried()
    monkeypatch.setattr(apply_run, "SystemClock", lambda: clock)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO()))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    only_cloud(monkeypatch, {})
    return clock


@pytest.fixture
def world(clock, monkeypatch):
    """Without HTTP, since a run makes hundreds of calls."""
    fake = FakeCloud(cloud().snapshot(), clock)
    monkeypatch.setattr(maintain_run, "open_cloud", lambda _inputs: (fake, clock))
    monkeypatch.setattr(Inputs, "read", lambda *_: fake.snapshot())
    return fake


def test_a_blocked_host_gives_status_1_and_a_second_run_patches_only_that(world):
    first = trimtab("maintain", "zone:east", "--hook", HOOK, "--yes")
    assert (first.status, sorted(Path("patched").read_text().split())) == (1, ["A", "C"])
    assert "Patched 2 of 3 hosts" in first.out
    flags = ("--yes", "--on-blocked", "stop", "--check", "true", "--format", "json")
    second = trimtab("maintain", "zone:east", "--hook", HOOK, *flags)
    assert (second.status, Path("patched").read_text().split()[2:]) == (0, ["B"])
    assert [json.loads(line) for line in second.out.splitlines()][-1]["patched"] == [*"ABC"]
    assert {(g.state, g.locked) for g in world.state.guests.values()} == {("active", False)}
    assert all(host.in_service for host in world.state.hosts.values())


def test_a_failed_hook_leaves_its_host_disabled_with_the_reason_and_keeps_its_output(world):
    done = trimtab("maintain", "C", "--hook", "echo no mirror; exit 7", "--reason", "CHG-1", "-y")
    assert (done.status, world.state.hosts["C"].disabled_reason) == (1, "CHG-1")
    assert "ended with status 7" in done.out
    assert "service set --enable HOST nova-compute" in done.out
    assert f"{next(Path.cwd().rglob('*.log'))})." in done.out  # On one line, to be pasted.
    assert [path.read_text() for path in Path().rglob("*.log")] == ["no mirror\n"]


def test_nothing_changes_in_a_dry_run_or_with_nobody_to_ask(world):
    before = dict(world.state.hosts), dict(world.state.guests)
    dry = trimtab("maintain", "*", "--hook", HOOK, "--dry-run")
    assert dry.status == 1
    for words in ("Batch 2: A (1 move)", "web: A -> C", "Left out: B", "takes about"):
        assert words in dry.out
    asked = trimtab("maintain", "*", "--hook", HOOK)
    assert (asked.status, "give --yes" in asked.err) == (2, True)
    assert (world.state.hosts, world.state.guests) == before
    assert not Path("patched").exists()
    assert not Path("trimtab").exists()


def test_a_second_run_is_refused_while_the_first_holds_the_cloud(world):
    with journal_file.cloud_lock(world.identity):
        done = trimtab("maintain", "C", "--hook", HOOK, "--yes")
    assert (done.status, "is running for this cloud" in done.err) == (2, True)


def test_a_wait_for_terms_lets_an_apply_run_and_outlasts_it(world, clock, monkeypatch):
    monkeypatch.setattr(Inputs, "read", lambda *_: under(world.snapshot(), closed))
    closed = TenantTerms("t", projects=("p",), no_moves=("10:00-11:00",))
    world.state.guests["web"] = replace(world.state.guests["web"], project_id="p")
    sleep, apply, second = clock.sleep, ExitStack(), []

    def meanwhile(seconds):
        if not second:
            second.append(trimtab("maintain", "C", "--hook", HOOK, "--yes"))
            apply.enter_context(journal_file.cloud_lock(world.identity))
        if clock.seconds() > 7200:
            apply.close()
        else:
            assert world.state.hosts["A"].in_service
        if not world.state.hosts["A"].in_service:
            with pytest.raises(InputError, match="Ctrl-C"), journal_file.cloud_lock(world.identity):
                pass
        sleep(seconds)

    monkeypatch.setattr(clock, "sleep", meanwhile)
    done = trimtab("maintain", "A", "--hook", HOOK, "--yes")
    assert (done.status, Path("patched").read_text()) == (0, "A\n")
    assert "waiting for a `trimtab apply`" in done.out + done.err
    assert (second[0].status, "another `trimtab maintain`" in second[0].err) == (2, True)


def test_a_copy_of_a_real_cloud_runs_only_a_hook_that_is_declared_harmless(clock, monkeypatch):
    copy = replace(Cloud("C").snapshot(), cloud=CloudIdentity("1", "prod"))
    words = ("maintain", "C", "--hook", HOOK, "--yes")
    with Sandbox(copy, clock=clock) as sandbox:
        only_cloud(monkeypatch, sandbox.environment)
        assert "could reboot a real host" in trimtab(*words).err
        assert not Path("patched").exists()
        assert trimtab(*words, "--harmless-hook").status == 0


def test_a_dry_run_takes_a_snapshot_and_leaves_out_excluded_hosts(tmp_path):
    cloud().write(tmp_path / "c.json")
    done = trimtab(
        "maintain", "c.json", "*", "--exclude", "host=B", "--dry-run", "--format", "json"
    )
    assert json.loads(done.out.splitlines()[0])["hosts"] == ["A", "C"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["A"], "give --hook"),
        (["A", "--hook", " "], "--hook: the command is empty"),
        (["A", "--hook", "true", "--check", ""], "--check: the command is empty"),
        (["A", "--hook", "./pach.sh now"], "--hook: there is no file ./pach.sh"),
        (["A", "--hook", "true", "--check", "shh x"], "--check: there is no command 'shh'"),
        (["c.json", "--dry-run"], "as in `trimtab maintain "),
        (["c.json", "A", "--hook", "true"], "only for --dry-run"),
        (["blk.jsn", "A", "--dry-run"], "blk.jsn: "),
        (["node.lan", "A", "--dry-run"], "no cloud is named"),
        (["A", "--dry-run", "--batch", "0"], "--batch"),
        (["A", "--dry-run", "--on-blocked", "kill"], "--on-blocked"),
        (["A", "--dry-run", "--reason", "x" * 256], "--reason"),
        (["A", "--dry-run", "--reason", "watcher_disabled"], "automation may enable"),
        (["A", "--dry-run", "-p", "wave_size=2"], "has no parameter 'wave_size'"),
        (["A", "--dry-run", "--resume", "--start-over"], "not both"),
    ],
)
def test_bad_input_is_refused_before_any_login(words, message):
    done = trimtab("maintain", *words)
    assert (done.status, message in done.err) == (2, True), done.err
