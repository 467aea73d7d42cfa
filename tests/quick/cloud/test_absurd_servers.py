"""Nova passes on whatever a tenant gave it."""

import json
from types import SimpleNamespace

import pytest

from tests.quick.cloud import canned as canned_module
from tests.support.absurd import ABSURD, PLACE, with_absurdity
from trimtab.formats.files import read_snapshot, write_json


@pytest.mark.parametrize("kind", ABSURD)
def test_one_server_does_not_stop_the_read(canned, read, monkeypatch, tmp_path, kind):
    spoilt = SimpleNamespace(loads=json.loads, dumps=lambda x: with_absurdity(x, kind).decode())
    monkeypatch.setattr(canned_module, "json", spoilt)
    canned.change("a1", scheduler_hints=PLACE)
    canned.servers["a2"]["name"] = "web\ud800"
    canned.change("b1", metadata=PLACE)
    write_json(tmp_path / "cloud.json", read())
    guests = read_snapshot(tmp_path / "cloud.json").instances
    assert [guest.unreadable for guest in guests] == [("scheduler_hints",), (), ("metadata",)]
