"""`trimtab drain` and `trimtab undo`."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.clouds import Cloud
from trimtab.cli.inputs import Inputs
from trimtab.cli.main import app
from trimtab.errors import InputError, MetricsError
from trimtab.formats.files import read_plan, read_snapshot, write_json
from trimtab.metrics import measuring
from trimtab.planner.effects import snapshot_after
from trimtab.strategies.base import MetricsWanted
from trimtab.strategies.evacuate.host_maintenance import HostMaintenance
from trimtab.text import no_progress


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cloud = Cloud(*"ABC").guest("web", "A", 1).guest("db", "B", 1).guest("old", "C", locked=True)
    cloud.write(tmp_path / "cloud.json")
    return tmp_path


def trimtab(words):
    return CliRunner().invoke(app, words.split(), catch_exceptions=False).stdout


def test_a_drain_and_the_way_back(folder):
    assert "disable A (watcher_maintaining)" in trimtab("drain cloud.json A B -o plan.json")
    now = snapshot_after(read_snapshot("cloud.json"), read_plan("plan.json"))
    write_json(folder / "now.json", now)
    assert "enables A, B, and returns 2 of 2 guests" in trimtab("undo now.json plan.json -o b.json")
    assert "none breaks a rule" in trimtab("check now.json b.json")


def test_the_way_back_for_an_empty_host_counts_no_guests(folder):
    Cloud("A", "B").guest("db", "B", 1).write(folder / "cloud.json")
    trimtab("drain cloud.json A -o plan.json")
    now = snapshot_after(read_snapshot("cloud.json"), read_plan("plan.json"))
    write_json(folder / "now.json", now)
    assert "The plan enables A, and moves no guest." in trimtab("undo now.json plan.json")


@pytest.mark.parametrize("more", ["", "--waves"])
def test_a_pattern_is_the_same_as_its_hosts(more):
    assert trimtab(f"drain cloud.json [AB] {more}") == trimtab(f"drain cloud.json A B {more}")


def test_a_reason_is_that_of_the_disabled_hosts():
    assert "disable A (1234)" in trimtab("drain cloud.json A --reason 1234")
    with pytest.raises(InputError, match="--reason: Nova may enable"):
        trimtab("drain cloud.json A --reason AUTO:1")


def test_a_locked_guest_moves_and_returns_if_the_operator_says_so(folder):
    assert "move_locked=true would allow it" in " ".join(trimtab("drain cloud.json C").split())
    trimtab("drain cloud.json C -p move_locked=true -o plan.json")
    assert "none breaks a rule" in trimtab("check cloud.json plan.json")
    now = snapshot_after(read_snapshot("cloud.json"), read_plan("plan.json"))
    write_json(folder / "now.json", now)
    assert "returns 1 of 1 guest" in trimtab("undo now.json plan.json")


def test_a_blocker_is_shown_with_what_would_unblock_it():
    text = trimtab("drain cloud.json C")
    assert text.startswith("Blocked: 1 guest cannot leave C.")
    assert "What would unblock it: Unlock old." in text


def test_waves_are_written_in_the_order_in_which_they_run(folder):
    found = json.loads(trimtab("drain cloud.json A,B C --waves -p wave_size=1 -o w --format json"))
    files = sorted((folder / "w").iterdir())
    assert [path.name for path in files] == ["wave-1.json", "wave-2.json", "wave-end.json"]
    actions = [[action.id for action in read_plan(path).actions] for path in files]
    assert actions == [["disable-A"], ["enable-A", "disable-B"], ["enable-B"]]
    assert ([wave["hosts"] for wave in found["waves"]], found["left_out"]) == (
        [["A"], ["B"]],
        ["C"],
    )
    assert "2 hosts can be emptied in 1 wave" in trimtab("drain cloud.json A B --waves")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("drain cloud.json", "name the hosts"),
        ("drain missing.json A", "missing.json"),
        ("drain cloud.json A --os-cloud prod", "not both"),
        ("drain cloud.json Z --waves", "there is no host 'Z'"),
        ("drain cloud.json A -p maintenance_node=B", "takes its hosts as arguments"),
        ("drain cloud.json A -o cloud.json", "would be lost"),
        ("drain cloud.json A --waves -o .", "waves need a new folder"),
        ("drain cloud.json A --waves -p backup_node=B", "waves choose their own"),
        ("undo cloud.json cloud.json", "not a valid plan"),
        ("undo a b c", "give one plan"),
    ],
)
def test_bad_input_is_refused(words, message):
    with pytest.raises(InputError, match=message):
        trimtab(words)


def test_a_drain_goes_on_when_the_metrics_cannot_be_read(monkeypatch):
    def broken(*_, **__):
        raise MetricsError("Gnocchi does not answer")

    monkeypatch.setattr(measuring, "open_source", lambda *_, **__: object())
    monkeypatch.setattr(measuring, "with_usage", broken)
    snapshot, wanted = read_snapshot("cloud.json"), HostMaintenance.metrics_wanted(None)
    found = Inputs()._measured(snapshot, wanted, None, no_progress)
    assert found.warnings == ["Metrics: Gnocchi does not answer"]
    with pytest.raises(MetricsError):
        Inputs()._measured(snapshot, MetricsWanted(()), None, no_progress)


def test_a_wave_size_asks_for_waves():
    with pytest.raises(InputError, match="add --waves"):
        trimtab("drain cloud.json A -p wave_size=1")
