"""Each file in `databases` was left by `trimtab serve` at the revision of its name.

They are never edited. A new revision adds one that holds the same records.
"""

import shutil
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from tests.support.stored_records import Api
from trimtab.applier.journal import Entry, Result
from trimtab.model.plan import Plan
from trimtab.service.engine.plans.measurement import measured_hosts
from trimtab.service.engine.queries import kept_snapshot
from trimtab.service.store.database import Store
from trimtab.service.store.documents import get_document
from trimtab.service.store.schema import revisions, upgrade
from trimtab.service.store.tables import JournalEntry, Measurement


@pytest.mark.parametrize("revision", revisions())
def test_an_old_database_is_upgraded_with_all_that_it_held(revision, tmp_path):
    shutil.copy(Path(__file__).with_name("databases") / f"{revision}.db", tmp_path / "old.db")
    with closing(Store(f"sqlite:///{tmp_path}/old.db")) as store:
        upgrade(store)
        api = Api(store)
        assert api("GET", "/v1/audit_templates/balance")["description"] == "Équilibre"
        audits = {each["name"]: each for each in api("GET", "/v1/audits/detail")["audits"]}
        assert list(audits) == ["once", "trial", "nightly", "alarm"]
        assert audits["nightly"]["start_time"] == "2040-01-01T00:00:00"
        assert audits["nightly"]["parameters"]["threshold"] == 26
        assert api("GET", "/v1/automation")["paused"]
        assert api("GET", "/v1/services/watcher-applier")["host"] == "controller-1"
        assert len(api("GET", "/v1/data_model")["context"]) >= 4

        done, waiting = api("GET", "/v1/action_plans")["action_plans"]
        assert (done["state"], waiting["state"]) == ("SUCCEEDED", "RECOMMENDED")
        states = [action["state"] for action in api("GET", "/v1/actions")["actions"]]
        assert states == ["SUCCEEDED", "SUCCEEDED", "PENDING", "PENDING", "SKIPPED"]
        with store.reading() as session:
            plan = msgspec.json.decode(get_document(session, done["uuid"], "plan"), type=Plan)
        entries = [msgspec.convert(row.entry, Entry) for row in store.find(JournalEntry)]
        assert {e.action for e in entries if isinstance(e, Result)} == {m.id for m in plan.moves}
        assert {guest.host for guest in kept_snapshot(store, done["uuid"]).instances} == {"a"}
        measured = [measured_hosts(row)["a"].percent for row in store.find(Measurement)]
        assert measured == [25] * (revision >= "0002")
        assert api("POST", f"/v1/action_plans/{waiting['uuid']}/start")["state"] == "PENDING"
