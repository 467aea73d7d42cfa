"""A replay's moves can be checked and never made, and `replay` names the input that is wrong."""

import json
import shutil
from pathlib import Path

import pytest

from tests.support.command import only_cloud, trimtab
from trimtab.api import read_plan, read_snapshot
from trimtab.sandbox.server import Sandbox

FIXTURES = Path(__file__).parents[2] / "fixtures"
WHOLE = json.loads((FIXTURES / "replay-1.json").read_text())
TIMED = {name: WHOLE["moves"][0][name] for name in ("instance", "source", "destination", "at")}
REPLAYS = {
    "whole": WHOLE,
    "minimal": {"version": 1, "moves": [TIMED]},
    "with no move": WHOLE | {"moves": []},
    "timed in part": {"moves": [TIMED | {"at": None}, TIMED | {"at": 0}]},
}


@pytest.fixture(autouse=True)
def _working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    only_cloud(monkeypatch, {})
    shutil.copy(FIXTURES / "snapshot-1.json", "cloud.json")


def saved(document):
    Path("moves.json").write_text(json.dumps(document))
    return "moves.json"


@pytest.mark.parametrize("name", REPLAYS)
@pytest.mark.parametrize(
    "command",
    ["apply --yes", "apply --dry-run", "undo", "undo cloud.json", "report -o page.html cloud.json"],
)
def test_what_takes_a_plan_refuses_a_replay(command, name):
    done = trimtab(*command.split(), saved(REPLAYS[name]))
    assert (done.status, done.out, Path("page.html").exists()) == (2, "", False)
    said = " ".join(done.err.split())
    assert "moves.json: this is a replay, not a plan" in said and "trimtab replay --html" in said


def test_a_null_time_is_no_time():
    assert len(read_plan(saved({"moves": [TIMED | {"at": None}]})).moves) == 1


@pytest.mark.parametrize("name", ["whole", "minimal"])
def test_check_calls_it_a_replay_and_knows_its_fields(name):
    done = trimtab("check", "cloud.json", saved(REPLAYS[name]))
    assert done.status == 0 and "The replay has 1 move, and none breaks a rule." in done.out
    assert "unknown" not in done.out


def test_check_still_finds_a_replays_faults():
    done = trimtab("check", "cloud.json", saved({"moves": [TIMED, TIMED | {"stepp": 2}]}))
    assert done.status == 1 and "Illegal: 1 of the replay's 2 moves." in done.out
    assert "moves[1].stepp is unknown" in done.out


def complaint(*words):
    done = trimtab("replay", *words)
    assert done.status == 2
    return " ".join(done.err.split())


def test_a_wrong_snapshot_is_named_before_a_missing_history():
    Path("day.csv").write_text("timestamp,instance,cpu_percent\n")
    said = complaint("day.csv")
    assert "day.csv: line 1" in said and "--metrics day.csv" in said and "no history" not in said
    assert "gone.json: cannot be read" in complaint("gone.json")


def test_the_advice_on_os_variables_leads_to_the_clouds_store(monkeypatch):
    assert "OS_*" not in complaint("cloud.json")
    with Sandbox(read_snapshot("cloud.json")) as sandbox:
        only_cloud(monkeypatch, sandbox.environment)
        assert "leave out the snapshot or give --os-cloud envvars" in complaint("cloud.json")
        for words in ([], ["cloud.json", "--os-cloud", "envvars"]):
            done = trimtab("replay", *words, "--hours", 1, "--format", "json")
            assert done.status == 0 and done.json()["times"], done.err
