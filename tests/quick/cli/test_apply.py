"""`trimtab apply` on a fake cloud: what it asks, prints and exits with."""

import json
import os
import re
import signal
import sys

import msgspec
import pytest
from typer.testing import CliRunner

from tests.support.applying import Bench, Crash, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.applier import journal_file
from trimtab.audit.pipeline import make_plan
from trimtab.cli import apply_run
from trimtab.cli.main import app
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.errors import InputError

TWO = (move("g1", "A", "B", instance_name="web\x1b[2J"), move("g2", "A", "B"))


@pytest.fixture
def bench(monkeypatch, tmp_path):
    bench = Bench(Cloud(*"AB").guest("g1", "A").guest("g2", "A"))
    monkeypatch.setattr(apply_run, "open_cloud", lambda _: (bench.cloud, bench.clock))
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield bench
    signal.signal(signal.SIGINT, before)


@pytest.fixture
def apply(bench, tmp_path):
    def run(entries, *flags, answer=None, **fields):
        (path := tmp_path / "plan.json").write_bytes(
            msgspec.json.encode(plan_of(*entries, **fields))
        )
        words = ["apply", str(path), *map(str, flags)]
        return CliRunner().invoke(app, words, input=answer, catch_exceptions=False)

    return run


def test_it_shows_the_plan_asks_and_reports(apply, bench):
    result = apply(TWO, answer="Yes\n")
    assert result.exit_code == 0
    assert "Apply it?" in result.stderr
    assert "  move-1  migrate web\\x1b[2J: A -> B\n" in result.stdout
    assert "\x1b" not in result.output
    assert "move-2 (g2)  done (2 of 2)" in result.stdout
    assert result.stdout.endswith("2 actions: 2 done.\n")


def test_the_text_and_the_json_show_how_far_a_copy_is(apply, bench):
    bench.fake_cloud.migrations.script = lambda *_: ScriptedOutcome(100, disk_mb=4096)
    text = apply(TWO[:1], "--yes").stdout
    assert re.search(
        r"move-1 \(web\\x1b\[2J\)  running: 50% copied, \d GiB left, about 50 seconds to go", text
    )
    events = map(json.loads, apply(TWO[1:], "--yes", "--format", "json").stdout.splitlines())
    reports = [event["progress"] for event in events if "progress" in event]
    assert {each["percent"] + each["seconds_left"] for each in reports[1:]} <= {99, 100}
    assert reports[0]["percent"] < 20 and reports[-1]["percent"] > 80


@pytest.mark.parametrize("answer", ["n\n", "\n", "yeah\n", b"\xff\n"])
def test_anything_but_yes_changes_nothing(apply, bench, answer):
    assert apply(TWO, answer=answer).exit_code == 1
    assert bench.requests() == []


def test_with_nobody_to_ask_it_needs_yes(apply, bench):
    with pytest.raises(InputError, match="--yes"):
        apply(TWO)
    assert bench.requests() == []


def test_an_empty_plan_asks_nothing(apply):
    result = apply([])
    assert (result.exit_code, result.stdout.strip()) == (0, "The plan has nothing to do.")


def test_a_dry_run_only_checks(apply, bench, tmp_path):
    assert apply(TWO, "--dry-run").exit_code == 0
    bench.fake_cloud.state.edit("g2", locked=True)
    result = apply(TWO, "--dry-run", "--yes")
    assert result.exit_code == 1
    assert "move-2 (migrate g2: A -> B): it is locked" in result.stdout
    assert "1 would run, 1 would be skipped" in result.stdout
    assert bench.requests() == []
    assert not (tmp_path / "trimtab").exists()


def test_json_is_one_event_a_line_even_with_the_question(apply, bench):
    bench.fake_cloud.state.edit("g2", metadata={"lab:fail": "precheck"})
    result = apply(TWO, "--format", "json", answer="y\n")
    first, *events, last = map(json.loads, result.stdout.splitlines())
    assert result.exit_code == 1
    assert "migrate g2: A -> B" in result.stderr
    assert [each["id"] for each in first["actions"]] == ["move-1", "move-2"]
    assert [(each["action"], each["status"]) for each in events if each["event"] == "result"] == [
        ("move-1", "done"),
        ("move-2", "failed"),
    ]
    assert (last["event"], last["succeeded"]) == ("summary", False)
    assert "pre-check" in last["results"]["move-2"]["reason"]


def test_a_bad_plan_names_its_file(apply):
    with pytest.raises(InputError, match=r"plan\.json: actions\[0\]\.action_type"):
        apply([action("shelve")], "--yes")


def test_an_old_plan_needs_the_flag(apply):
    with pytest.raises(InputError, match="--allow-old"):
        apply(TWO, "--yes", created_at="2026-01-01T00:00:00Z")
    assert apply(TWO, "--yes", "--allow-old", created_at="2026-01-01T00:00:00Z").exit_code == 0


def test_the_configuration_is_read(apply, bench, tmp_path):
    config = tmp_path / "trimtab.conf"
    config.write_text("[applier]\naction_weights = migrate:80,resize:20\njournal_dir = here\n")
    result = apply([action("nop"), *TWO], "--yes", "--config", config)
    assert result.stdout.index("move-2 (g2)  done") < result.stdout.index("action-1  done")
    assert len(list((tmp_path / "here").iterdir())) == 1
    config.write_text("[applier]\nparallelization = migrat:3\n")
    with pytest.raises(InputError, match="Did you mean 'migrate'"):
        apply(TWO, "--yes", "--config", config)


@pytest.mark.parametrize(
    ("signals", "summary"),
    [
        ([signal.SIGINT], "1 done, 1 not started"),
        ([signal.SIGTERM], "1 done, 1 not started"),
        ([signal.SIGINT, signal.SIGINT], "1 not started, 1 still in flight"),
    ],
)
def test_signals_stop_the_run_and_the_same_command_finishes_it(apply, bench, signals, summary):
    for seconds, number in enumerate(signals, 1):
        bench.at(3 * seconds, lambda number=number: signal.raise_signal(number))
    result = apply(TWO, "--yes")
    assert result.exit_code == 1
    assert f"2 actions: {summary}." in result.stdout
    result = apply(TWO, "--yes")
    assert "This finishes an earlier run" in result.stdout
    assert (result.exit_code, len(bench.requests())) == (0, 2)


def test_a_second_run_is_refused_until_the_first_has_ended(apply, bench):
    with journal_file.cloud_lock(bench.fake_cloud.identity):
        with pytest.raises(InputError, match="another `trimtab apply` is running"):
            apply(TWO, "--yes")
        assert apply(TWO, "--dry-run").exit_code == 0
    bench.fail("migrate", Crash(), effect=True)
    with pytest.raises(Crash):
        apply(TWO, "--yes")
    assert "A run of another plan left" in apply(TWO[1:], "--dry-run").stdout
    assert apply(TWO, "--yes").exit_code == 0
    assert "A run of another plan left" not in apply(TWO[1:], "--dry-run").stdout


def test_a_reader_that_leaves_does_not_end_the_run(bench, tmp_path, monkeypatch):
    (path := tmp_path / "plan.json").write_bytes(msgspec.json.encode(plan_of(*TWO)))
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", pipe)
        assert app(["apply", str(path), "--yes"], standalone_mode=False) == 0
    assert bench.host_of("g2") == "B"


DRAIN = {"strategy": "host_maintenance", "parameters": {"maintenance_node": ["A"]}}
DISABLE = action("change_nova_service_state", resource_name="A", state="disabled")


@pytest.mark.parametrize("flag", ["--yes", "--dry-run"])
def test_a_drain_that_leaves_a_guest_exits_1_and_names_it(apply, flag):
    result = apply([DISABLE, TWO[0]], flag, **DRAIN)
    assert result.exit_code == 1
    assert result.stdout.endswith("reach its aim\n  - A still has 1 guest: g2.\n")
    assert "  openstack compute service set --enable A nova-compute\n" in result.stdout
    result = apply([DISABLE, TWO[0]], flag, "--format", "json", **DRAIN)
    summary = json.loads(result.stdout.splitlines()[-1])
    assert (result.exit_code, summary["succeeded"]) == (1, False)
    assert summary["guests_left"] == {"A": ["g2"]}
    assert [each["host"] for each in summary["disabled_hosts"]] == ["A"]


def test_a_drain_says_that_its_host_is_empty_only_once_it_is(apply):
    result = apply([], **DRAIN)
    assert result.exit_code == 1 and "A still has 2 guests: g1, g2." in result.stdout
    result = apply([DISABLE, *TWO], "--yes", **DRAIN)
    assert result.exit_code == 0 and result.stdout.endswith("\nA is empty.\n")


def balancing(bench, threshold):
    """A plan's fields, in a cloud where A is at 50% CPU and C is down with a guest."""
    cloud = Cloud(*"AB").host("C", state="down").guest("g1", "A", 4).guest("g2", "A", 4)
    bench.__init__(cloud.guest("lost", "C"))
    plan = make_plan(bench.fake_cloud.snapshot(), parameters={"threshold": threshold})
    fields = msgspec.to_builtins(plan)
    del fields["actions"]
    return fields.pop("moves"), fields


def test_a_blocked_plan_is_no_all_clear(apply, bench):
    moves, fields = balancing(bench, 1)
    result = apply(moves, **fields)
    assert result.exit_code == 1 and "nothing to do" not in result.stdout
    assert "A stays at 50.0%" in result.stdout and "C is down, and has guests." in result.stdout


def test_old_samples_are_named_before_the_question_and_in_the_summary(apply, bench, tmp_path):
    moves, fields = balancing(bench, 30)
    (csv := tmp_path / "load.csv").write_text(
        "timestamp,instance,cpu_percent\n2020-01-01T00:00,g1,100\n2020-01-01T00:00,g2,100\n"
    )
    said = "The destinations' present load is not checked"
    assert said in apply(moves, "--metrics", csv, answer="n\n", **fields).stdout
    summary = apply(moves, "--metrics", csv, "-y", "--format", "json", **fields).stdout
    (note,) = json.loads(summary.splitlines()[-1])["notes"]
    assert note.startswith(said) and "2020-01-01" in note


@pytest.mark.parametrize("row", ["2020-01-01T00:00,g1,busy", "2020-01-01T00:00,stranger,5", ""])
def test_a_bad_file_of_metrics_is_refused_before_anything_starts(apply, bench, tmp_path, row):
    moves, fields = balancing(bench, 30)
    (csv := tmp_path / "load.csv").write_text(f"timestamp,instance,cpu_percent\n{row}\n")
    with pytest.raises(InputError, match=r"load\.csv"):
        apply(moves, "--metrics", csv, "-y", **fields)
    assert bench.requests() == []


def test_several_causes_are_a_list(apply, bench):
    bench.fake_cloud.scheduler.refusal = lambda *_: "No valid host was found. "
    text = apply(TWO[1:], "--yes").stdout.partition("\nFailed\n")[2]
    assert " ".join(text.split()).startswith(
        "- move-1 (migrate g2: A -> B): Nova's record says error. The reason: No valid host was "
        "found. The guest is on A. trimtab's own checks had passed. The possible causes are: - "
    )
    assert "\n    - The two hosts are in" in text and "\n    - Nova has a filter" in text


def test_each_rule_that_refuses_a_destination_has_a_line(apply, bench):
    hosts = bench.fake_cloud.state.hosts
    hosts["B"] = msgspec.structs.replace(hosts["B"], status="disabled", memory_mb=512)
    text = apply(TWO[1:], "--yes").stdout.partition("\nSkipped\n")[2]
    reasons = int(re.search(r"B cannot take the guest, for (\d) reasons:\n", text)[1])
    assert text.count("\n    - ") == reasons > 1
