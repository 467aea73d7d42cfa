"""Files that a release wrote open whole. The fixtures are never edited."""

import json
from pathlib import Path

import msgspec
import pytest

from trimtab.api import check_plan, read_plan, read_snapshot
from trimtab.formats.files import read_moves, stray_fields
from trimtab.model.replay import Replay
from trimtab.sandbox.server import Sandbox
from trimtab.sandbox.state import read_state

FIXTURES = Path(__file__).parents[1] / "fixtures"


def holds(record, stored):
    """Whether every value in the stored JSON is in the record, which may have more."""
    if isinstance(stored, dict):
        get = record.get if isinstance(record, dict) else lambda name: getattr(record, name)
        return all(holds(get(name), value) for name, value in stored.items())
    if isinstance(stored, list):
        return all(holds(*pair) for pair in zip(record, stored, strict=True))
    return msgspec.to_builtins(record) == stored


def test_a_snapshot_of_version_1():
    path = FIXTURES / "snapshot-1.json"
    assert holds(read_snapshot(path), json.loads(path.read_text()))


@pytest.mark.parametrize("name", ["plan-1.json", "drain-1.json"])
def test_a_plan_of_version_1(name):
    plan = read_plan(FIXTURES / name)
    assert holds(plan, json.loads((FIXTURES / name).read_text()))
    assert plan.moves
    assert check_plan(read_snapshot(FIXTURES / "snapshot-1.json"), plan) == []


def test_a_replay_of_version_1():
    path = FIXTURES / "replay-1.json"
    assert holds(msgspec.json.decode(path.read_bytes(), type=Replay), json.loads(path.read_text()))
    plan, is_replay = read_moves(path)  # So that `check` takes it.
    assert is_replay
    assert (len(plan.moves), check_plan(read_snapshot(FIXTURES / "snapshot-1.json"), plan)) == (
        1,
        [],
    )


def test_a_sandboxs_state_of_version_1():
    stored = json.loads((path := FIXTURES / "sandbox-1.json").read_text())
    snapshot, extras = read_state(path)
    assert holds(extras, stored.pop("sandbox"))
    assert holds(snapshot, stored)
    with Sandbox(snapshot, extras=extras) as sandbox:
        assert [guest.id for guest in sandbox.world.snapshot().instances] == ["web"]


def test_a_field_that_is_not_read_is_pointed_out(tmp_path):
    assert stray_fields(FIXTURES / "drain-1.json") == []
    (path := tmp_path / "p.json").write_text('{"moves": [], "actions": [{"parent": ["a"]}]}')
    assert stray_fields(path) == [
        "actions[0].parent is unknown, and ignored. Did you mean 'parents'?"
    ]
