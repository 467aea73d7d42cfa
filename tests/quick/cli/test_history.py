"""`trimtab history`, `pause` and `resume`, on journals and on the service's database."""

import csv
import io
import shutil
import threading
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import pytest
from werkzeug.serving import make_server

from tests.support.applying import Bench, Crash, move, plan_of
from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from tests.support.stored_records import NOAUTH, Api, add_move
from trimtab.applier import journal_file
from trimtab.applier.journal_file import FileJournal
from trimtab.cli import apply_run, service_client
from trimtab.model.snapshot import CloudIdentity
from trimtab.report.history import as_csv
from trimtab.rolling.state import FileStore
from trimtab.service.api.app import create_app
from trimtab.service.store.database import Store
from trimtab.service.store.documents import CLOUD, pack, put_document
from trimtab.service.store.schema import upgrade

RELEASED = Path(__file__).parents[2] / "fixtures" / "journal-1.jsonl"
BOTH = (move("web", "a", "b", reason="a is hot"), move("db", "a", "b"))


@pytest.fixture(autouse=True)
def bench(monkeypatch, tmp_path):
    bench = Bench(Cloud("a", "b").guest("web", "a", project_id="shop").guest("db", "a"))
    monkeypatch.setattr(apply_run, "open_cloud", lambda _: (bench.cloud, bench.clock))
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)
    monkeypatch.chdir(tmp_path)
    only_cloud(monkeypatch, {"XDG_STATE_HOME": str(tmp_path), "SUDO_USER": "ada"})
    return bench


@pytest.fixture
def store(tmp_path):
    url = f"sqlite:///{tmp_path}/service.db"
    Path("service.conf").write_text(f"[database]\nconnection = {url}\n")
    with closing(Store(url)) as store:
        upgrade(store)
        yield store


def apply(*entries, **fields):
    Path("plan.json").write_bytes(msgspec.json.encode(plan_of(*entries, **fields)))
    with suppress(Crash):
        trimtab("apply", "plan.json", "--yes")


def crash():
    raise Crash


def history(*flags):
    done = trimtab("history", "--format", "json", *flags)
    assert done.status == 0, done.err
    return done.json()["history"]


def trips(*flags):
    return [(each["instance"], each["result"]) for each in history(*flags)]


def test_a_journal_names_the_guest_the_hosts_the_reason_and_the_user():
    apply(*BOTH, summary="Empty a.")
    Path("plan.json").unlink()
    db, web = history()
    expected = {"instance": "web", "project_id": "shop", "source": "a", "destination": "b"}
    assert (expected | {"result": "done", "reason": "a is hot"}).items() <= web.items()
    assert web["requested_by"].startswith("ada@") and web["plan"].endswith("/plan.json")
    assert db["reason"] == "Empty a."
    assert history("--project", "shop") == history("--instance", "web") == [web]
    assert history("--until", db["started_at"]) == [web]
    assert history("--since", db["started_at"], "--host", "b") == history("--limit", 1) == [db]
    assert not history("--host", "c")
    assert "UTC  web: a -> b, done in 12 seconds\n" in trimtab("history").out


def test_a_move_with_no_end_is_unknown_until_the_run_is_resumed(bench):
    bench.at(15, crash)
    apply(*BOTH)
    assert trips() == [("db", "unknown"), ("web", "done")]
    apply(*BOTH)
    assert trips() == [("db", "done"), ("web", "done")]
    apply(*BOTH)
    assert sorted(trips("--limit", 2)) == [("db", "already"), ("web", "already")]


def test_a_journal_of_the_release_is_resumed_and_read(bench, tmp_path):
    bench.at(15, crash)
    apply(*BOTH)
    shutil.copy(RELEASED, *tmp_path.glob("trimtab/*.jsonl"))  # It was cut short at the same step.
    apply(*BOTH)
    assert bench.requests("migrate") == [("web", "b", "live"), ("db", "b", "live")]
    assert trips() == [(None, "done")] * 2
    assert "2 moves with no guest" in trimtab("history", "--instance", "web").err
    assert "an unknown guest: unknown -> b" in trimtab("history").out


def test_the_moves_of_every_batch_of_maintain_are_kept(bench, tmp_path):
    store = FileStore(tmp_path / "trimtab" / "maintain-1")
    for each in BOTH:
        store.clear_journal()
        bench.journal = store.journal
        bench.apply(plan_of(each))
    assert trips() == [("db", "done"), ("web", "done")]


def test_a_damaged_journal_is_named_and_the_rest_is_shown(bench):
    bench.journal = FileJournal(path := Path("one.jsonl"))
    bench.apply(plan_of(*BOTH))
    path.write_bytes(path.read_bytes() + b"oops\n")
    done = trimtab("history", "--journal", ".", "--journal", path, "--format", "json")
    assert (done.status, len(done.json()["history"])) == (2, 2)
    assert "the history is not whole" in done.err and "one.jsonl, line " in done.err


def test_the_services_moves_and_the_journals_are_shown_together(store, monkeypatch):
    monkeypatch.setattr(service_client, "_PAGE", 2)
    apply(BOTH[0])
    for number in range(5):
        add_move(store, instance=f"g{number}")
    found = history("--config", "service.conf")
    assert found[:5] == Api(store)("GET", "/v1/history")["history"]
    assert found[5]["instance"] == "web"
    assert not history("--config", "service.conf", "--instance", "caf\udce9")  # Typed in Latin-1.
    done = trimtab("history", "--config", "service.conf", "--limit", 3, "--format", "csv")
    assert [row["instance"] for row in csv.DictReader(io.StringIO(done.out))] == ["g4", "g3", "g2"]
    assert "There are older records" in done.err


def test_the_services_configuration_leaves_out_the_journals_of_other_clouds(bench, store, tmp_path):
    apply(BOTH[0])
    (own,) = tmp_path.glob("trimtab/*.jsonl")
    other = journal_file.maintenance_folder(None, CloudIdentity("other"))
    other.mkdir()
    for copy in (other / "moves.jsonl", own.with_name("other-plan.jsonl")):
        shutil.copy(own, copy)
    config = ("--config", "service.conf")
    assert len(trips(*config)) == 3 and "in other clouds" in trimtab("history", *config).err
    with store.writing() as session:
        put_document(session, CLOUD, "snapshot", pack({"cloud": bench.cloud.identity}))
    assert len(trips(*config)) == 1 and "other clouds" not in trimtab("history", *config).err
    assert len(trips(*config, "--journal", own.parent)) == 3


def test_pausing_through_the_database_is_recorded_under_the_login(store):
    config = ("--config", "service.conf")
    assert trimtab("pause", "--reason", "Nova upgrade", *config).status == 0
    assert Api(store)("GET", "/v1/automation")["paused"]
    assert trimtab("resume", *config, "--format", "json").json()["paused"] is False
    lines = trimtab("history", "--events", *config).out
    assert " UTC  ada@" in lines and " paused automation\n  Nova upgrade\n" in lines
    header, row, _ = trimtab("history", "--events", *config, "--format", "csv").out.splitlines()
    assert header.startswith("created_at,requested_by,") and ",resumed,automation," in row


def test_the_commands_reach_a_service_by_its_address(store, monkeypatch):
    server = make_server("127.0.0.1", 0, create_app(NOAUTH, store))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    url = f"http://127.0.0.1:{server.server_port}"
    only_cloud(monkeypatch, {"OS_AUTH_TYPE": "none", "OS_ENDPOINT": url})
    add_move(store, instance="g")
    try:
        assert trimtab("pause", "--format", "json").json()["paused"]
        assert trips("--since", "1h") == [("g", "done")]
        assert trimtab("pause", "--reason", "x" * 300).status == 2
    finally:
        server.shutdown()
        server.server_close()
    done = trimtab("resume")
    assert (done.status, "cannot connect" in done.err) == (3, True)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["history", "--since", "monday"], "--since must be a time such as"),
        (["history", "--instance", ""], "--instance is empty"),
        (["history", "--journal", "nowhere"], "no such journal"),
        (["history", "--events"], "needs the service"),
        (["history", "--events", "--host", "a"], "takes no"),
        (["history", "--user", "ada"], "goes with --events"),
        (["pause"], "no service is named"),
        (["pause", "--reason", "a\x1b[2J"], "--reason is not valid: expected text without control"),
    ],
)
def test_bad_input_gets_one_message(words, message):
    done = trimtab(*words)
    assert (done.status, done.out, message in done.err) == (2, "", True)


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        *((name, f"'{name}") for name in ("=1+1", "+1", "-x", "@a", " =1", "\uff1d1")),
        *((name, f"'{name}") for name in ("007", "1e5", "1-2", "10.5", "TRUE", "mar-1", "5%")),
        *((name, name) for name in ("web-1", 'a,"b"', "é", "10.0.0.1-x", "marketing-1")),
        *((name, name) for name in ("2030-01-31T12:00:00+00:00", "0000-0000-4000-8000-0001")),
        ("a;=1+1", "a;'=1+1"),
        ("\t=1\r\n=2", "\\t=1\\r\\n=2"),
        (None, ""),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(name, cell):
    text = as_csv(["name", "host"], [{"name": name, "host": "a"}])
    assert list(csv.reader(io.StringIO(text))) == [["name", "host"], [cell, "a"]]
