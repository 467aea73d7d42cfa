"""What the store must do on every database. A subclass gives the fixture `url`, of an empty one."""

import random
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import MetaData, column, text
from sqlalchemy import table as table_clause
from sqlalchemy.exc import IntegrityError

from tests.support.stored_records import Api, add_plan, replacing
from trimtab.capacity.history import Allocation, Day
from trimtab.errors import InputError
from trimtab.service.engine.data_model.capacity import keep_day, kept_days
from trimtab.service.store import schema
from trimtab.service.store.changes import delete_plan
from trimtab.service.store.database import Store
from trimtab.service.store.documents import get_document, pack, put_document
from trimtab.service.store.tables import Action, ActionPlan, Audit, JournalEntry, Row
from trimtab.service.store.totals import count_move, totals

RELEASED = Path(__file__).parents[1] / "quick/service/databases/0002.db"


class StoreContract:
    @pytest.fixture
    def empty(self, url):
        store = Store(url)
        yield store
        store.close()

    @pytest.fixture
    def store(self, empty):
        schema.upgrade(empty)
        return empty

    def test_the_revisions_make_the_tables_that_the_code_expects(self, empty):
        with pytest.raises(InputError, match="Run `trimtab db upgrade`"):
            schema.require_current(empty)
        schema.upgrade(empty)
        schema.upgrade(empty)
        schema.require_current(empty)
        with empty.engine.connect() as connection:
            options = {"version_table": schema.VERSION_TABLE}
            context = MigrationContext.configure(connection, opts=options)
            assert compare_metadata(context, Row.metadata) == []

    def test_the_last_figures_of_a_day_replace_the_earlier_ones(self, store):
        days = [
            Day(
                datetime(2026, 1, day, hour, tzinfo=UTC), [Allocation("zone", "é", {"V": hour}, {})]
            )
            for day, hour in ((1, 0), (1, 23), (2, 0))
        ]
        for each in days:
            keep_day(store, each)
        assert kept_days(store) == days[1:]

    @pytest.fixture
    def tables(self, empty):
        """The release's, which now hold the rows that it left."""
        with closing(sqlite3.connect(f"file:{RELEASED}?immutable=1", uri=True)) as released:
            schema.upgrade(empty, "0002")
            tables = MetaData()
            tables.reflect(empty.engine)
            tables = [each for each in tables.sorted_tables if each.name != schema.VERSION_TABLE]
            with empty.writing() as session:
                session.execute(text("DELETE FROM switches"))
                for table in tables:
                    rows = released.execute(f"SELECT * FROM {table.name}")
                    names = [each[0] for each in rows.description]
                    untyped = table_clause(table.name, *map(column, names))
                    for row in rows:
                        session.execute(untyped.insert().values(row))
        return tables

    def test_a_move_that_ran_during_the_upgrade_is_in_the_history(self, empty, tables):
        with empty.writing() as session:
            session.execute(text("UPDATE actions SET state = 'ONGOING' WHERE id = 2"))
            session.execute(text("""DELETE FROM journal_entries WHERE entry LIKE '%"result"%'"""))
        schema.upgrade(empty)
        moves = Api(empty)("GET", "/v1/history")["history"]
        assert [(each["result"], each["ended_at"]) for each in moves] == [
            ("running", None),
            ("unknown", None),
        ]
        assert empty.get(Action, moves[0]["uuid"]).reason == moves[0]["reason"]

    def test_a_database_of_the_release_is_upgraded_whole_and_gains_its_history(self, empty, tables):
        def contents():
            with empty.reading() as session:
                return {t.name: session.execute(t.select().order_by(t.c.id)).all() for t in tables}

        before = contents()
        schema.upgrade(empty)
        assert contents() == before and len(before["actions"]) == 5
        api = Api(empty)
        moves = api("GET", "/v1/history?host=a")["history"]
        trips = [(each["instance"], each["destination"], each["result"]) for each in moves]
        assert trips == [("a2", "c", "done"), ("a1", "b", "done")]
        assert moves[0]["requested_by"] == "audit once"
        assert moves[0]["reason"].startswith("Takes 12.5 points off a")
        api("PUT", "/v1/automation", {"paused": False, "reason": "née 🚀"})
        assert api("GET", "/v1/history/events?since=1h")["events"][0]["detail"] == "née 🚀"

    def test_no_count_is_lost_among_many_writers(self, store):
        def count(number):
            with store.writing() as session:
                for result in ("done", "failed")[:: 1 if number % 2 else -1]:
                    count_move(session, "live", result, None)

        with ThreadPoolExecutor(8) as pool:
            list(pool.map(count, range(16)))
        with store.reading() as session:
            assert totals(session, "moves") == {"done": 16, "failed": 16}

    def test_a_newer_database_is_refused(self, store):
        with store.writing() as session:
            session.execute(text(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9999'"))
        for use in (schema.upgrade, schema.require_current):
            with pytest.raises(InputError, match="9999, which is newer than this trimtab"):
                use(store)

    def test_watchers_database_is_left_alone(self, empty):
        with empty.writing() as session:
            session.execute(text("CREATE TABLE goals (id INTEGER)"))
        with pytest.raises(InputError, match="not trimtab's, such as goals"):
            schema.upgrade(empty)

    def test_values_come_back_as_they_were_put(self, store):
        moment = datetime(2040, 1, 2, 3, 4, 5, 678901, timezone(timedelta(hours=9)))
        fields = {"name": "né 🚀", "parameters": {"a": [1.5, None, "'\\"]}, "start_time": moment}
        fields["status_message"] = "long " * 20_000
        audit = store.get(Audit, store.add(Audit(goal="g", audit_type="EVENT", **fields)).uuid)
        assert {name: getattr(audit, name) for name in fields} == fields
        assert audit.start_time.tzinfo is UTC

    def test_one_of_many_wins_a_swap(self, store):
        uuid = add_plan(store)
        unclaimed = ActionPlan.uuid == uuid, ActionPlan.owner.is_(None)
        with ThreadPoolExecutor(8) as pool:
            won = list(pool.map(lambda n: store.swap(ActionPlan, *unclaimed, owner=n), "01234567"))
        assert sorted(won) == [0] * 7 + [1]
        assert store.get(ActionPlan, uuid).owner == str(won.index(1))

    def test_a_place_in_a_journal_is_taken_once_and_undoes_its_transaction(self, store):
        uuid = add_plan(store)
        store.add(JournalEntry(plan_uuid=uuid, position=0, entry={}))
        with pytest.raises(IntegrityError), store.writing() as session:
            put_document(session, uuid, "plan", pack("lost"))
            session.add(JournalEntry(plan_uuid=uuid, position=0, entry={}))
        with store.reading() as session:
            assert get_document(session, uuid, "plan") is None

    def test_a_large_document_is_kept_whole_and_goes_with_its_plan(self, store):
        uuid, large = add_plan(store), random.Random(0).randbytes(2**20).hex()
        with store.writing() as session:
            for document in (large, "short", large):
                put_document(session, uuid, "snapshot", pack(document))
                assert get_document(session, uuid, "snapshot") == f'"{document}"'.encode()
            assert delete_plan(session, uuid)
            assert get_document(session, uuid, "snapshot") is None
        assert not store.find(Action)

    def test_names_are_unique_whatever_their_case_but_accents_count(self, store):
        api, path = Api(store), "/v1/audit_templates"
        for name in ("Été", "ete"):
            api("POST", path, {"name": name, "goal": "dummy"})
        assert api.refusal("POST", path, {"name": "éTÉ ", "goal": "dummy"}).startswith("409")
        assert api.refusal("PATCH", f"{path}/ETE", replacing(name="été")).startswith("409")

    def test_pages_miss_and_repeat_nothing_among_ties_and_nulls(self, store):
        api = Api(store)
        for number in range(7):
            body = {"audit_type": "EVENT", "goal": "dummy", "auto_trigger": number % 2 == 0}
            body |= {"name": f"n{number * 3 % 7}", "strategy": "dummy" if number % 3 else None}
            api("POST", "/v1/audits", body)
        every = api("GET", "/v1/audits/detail")["audits"]
        for key in ("name", "strategy_uuid", "auto_trigger", "created_at", "end_time"):
            rising = sorted(every, key=lambda audit, key=key: str(audit[key] or ""))
            for direction, expected in (("asc", rising), ("desc", rising[::-1])):
                seen, path = [], f"/v1/audits/detail?limit=2&sort_key={key}&sort_dir={direction}"
                while path:
                    page = api("GET", path)
                    seen, path = seen + page["audits"], page.get("next")
                assert seen == expected, (key, direction)
