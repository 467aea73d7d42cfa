"""Plans and journals that are refused, before anything is requested."""

import re

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench, Crash, action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.applier.journal import Closed, Opened
from trimtab.applier.journal_file import FileJournal, journal_path
from trimtab.errors import InputError
from trimtab.model.snapshot import CloudIdentity

GOOD = move("g1", "A", "B", id="good")
MADE = "2026-01-05T10:00:00Z"  # When the fake cloud's time starts.


@pytest.fixture
def bench():
    return Bench(Cloud(*"AB").guest("g1", "A").guest("g2", "A"))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ([action("nop", "good")], "moves[0].id: duplicate id 'good', also at actions[0]"),
        ([action("nop", parents=["god"])], "there is no action 'god'. Did you mean 'good'?"),
        ([action("nop", parents=[""])], "actions[0].parents: there is no action ''"),
        ([action("nop", "a", ["a"])], "these wait for each other: a"),
        (
            [action("nop", "c", ["a"]), action("nop", "a", ["b"]), action("nop", "b", ["a"])],
            "these wait for each other: a, b",
        ),
        ([action("delete", resource_id="g1")], "actions[0].action_type: unknown action 'delete'"),
        ([action("stop")], "missing required field `resource_id`"),
        ([action("sleep", duration=-1)], "duration"),
        ([action("sleep", duration="5")], "duration"),
        ([action("change_nova_service_state", resource_name="A", state="off")], "state"),
        ([action("change_nova_service_state", state="enabled")], "must name the host"),
        (
            [action("migrate", resource_id="g2", source_node="A", destination="B")],
            "no input 'destination'. Did you mean 'destination_node'?",
        ),
        ([action("migrate", resource_id="g2", source_node="A", force=True)], "no input 'force'"),
        (
            [action("migrate", resource_id="g2", source_node="A", destination_node="")],
            "destination_node: expected text that is not empty",
        ),
        ([move("g2", "A", "A")], "moves[1]: 'A' is both the source and the destination"),
        ([move("g2", "A", "")], "must not be empty"),
    ],
)
def test_a_bad_plan(bench, entries, message):
    with pytest.raises(InputError, match=re.escape(message)):
        bench.job(plan_of(GOOD, *entries))
    assert bench.calls == []


@pytest.mark.parametrize("rules", [{"added_filters": ["Odd"]}, {"manners": ["Odd"]}])
def test_a_rule_that_cannot_be_checked(bench, rules):
    with pytest.raises(InputError, match="Odd"):
        bench.job(plan_of(GOOD, rules=rules))


def test_a_made_up_id_avoids_the_given_ones(bench):
    plan = plan_of(move("g1", "A", "B"), move("g2", "A", "B", id="move-1"))
    assert bench.apply(plan) == {"move-1+": "done", "move-1": "done"}


def test_a_plan_for_another_cloud(bench):
    with pytest.raises(InputError, match="another cloud: 'staging'"):
        bench.job(plan_of(GOOD, cloud={"id": "1234", "name": "staging"}), allow_old=True)
    assert "which cloud" in bench.job(plan_of(GOOD)).warnings[0]
    with pytest.raises(InputError, match="another cloud: 'prod' in region far"):
        bench.job(plan_of(GOOD, cloud={"name": "prod", "region": "far"}))
    assert "no id to prove" in bench.job(plan_of(GOOD, cloud={"name": "prod"})).warnings[0]


def test_a_plan_from_the_future_is_doubted(bench):
    job = bench.job(plan_of(GOOD, created_at="2099-01-01T00:00:00Z"))
    assert any("future" in warning for warning in job.warnings)


def test_a_mistyped_source_is_not_taken_for_one_that_the_guest_has_left(bench):
    typo = action("migrate", "typo", resource_id=GOOD["instance"], source_node="nowhere")
    assert bench.apply(plan_of(typo)) == {"typo": "skipped"}


@pytest.mark.parametrize(
    "times",
    [{"created_at": MADE}, {"created_at": "2026-01-05T12:59:00", "snapshot_taken_at": MADE}],
)
def test_an_old_plan_needs_insistence(bench, times):
    bench.clock.sleep(3 * 3600)
    with pytest.raises(InputError, match=r"3 hours ago.*--allow-old"):
        bench.job(plan_of(GOOD, **times))
    assert bench.apply(plan_of(GOOD, **times), allow_old=True) == {"good": "done"}


def test_a_plan_that_grew_old_at_the_question_starts_nothing(bench):
    job = bench.job(plan_of(GOOD, created_at=MADE))
    bench.clock.sleep(3 * 3600)
    assert job.run()["good"].status == "not_started"


@pytest.mark.parametrize(("pause", "second"), [(3000, "done"), (86400, "not_started")])
def test_a_resumed_run_counts_its_age_from_its_last_step(bench, pause, second):
    plan = plan_of({**GOOD, "migration_type": "cold"}, move("g2", "A", "B"), created_at=MADE)
    bench.clock.sleep(3000)
    bench.fail("migrate", Crash(), effect=True)
    with pytest.raises(Crash):
        bench.apply(plan)
    bench.clock.sleep(pause)
    assert bench.apply(plan) == {"good": "done", "move-2": second}


def test_a_run_that_came_too_late_and_was_interrupted_does_not_renew_the_plan(bench):
    plan = plan_of({**GOOD, "migration_type": "cold"}, move("g2", "A", "B"), created_at=MADE)
    bench.fail("migrate", Crash(), effect=True)
    with pytest.raises(Crash):
        bench.apply(plan)
    bench.clock.sleep(3 * 86400)
    late = bench.job(plan)
    late.interrupt()
    assert [outcome.status for outcome in late.run().values()] == ["done", "not_started"]
    with pytest.raises(InputError, match="the plan was broken off 3 days ago"):
        bench.job(plan)

    bench.fail("migrate", Crash(), effect=False)
    with pytest.raises(Crash):
        bench.apply(plan, allow_old=True)
    assert bench.apply(plan) == {"good": "done", "move-2": "done"}  # The operator has insisted.


def test_a_torn_last_line_is_dropped(tmp_path):
    journal = FileJournal(tmp_path / "new" / "journal")
    journal.append(Opened(1.0, 1))
    with journal.path.open("ab") as file:
        file.write(b'{"entry":"intent","at')
    assert list(journal.entries()) == [Opened(1.0, 1)]
    journal.append(Closed(2.0))
    assert list(journal.entries()) == [Opened(1.0, 1), Closed(2.0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b'{"entry":"opened","at":1,"version":2}\n{"entry":"new"}\n', "version 2 is newer"),
        (b'{"entry":"opened","at":1,"version":1}\n\xff\x00\n', "line 2: the journal is damaged"),
        (b'{"entry":"intent","at":1,"action":"other"}\n', "of another plan"),
    ],
)
def test_a_journal_that_cannot_be_trusted(bench, tmp_path, text, message):
    bench.journal = FileJournal(tmp_path / "journal")
    bench.journal.path.write_bytes(text)
    with pytest.raises(InputError, match=message):
        bench.job(plan_of(GOOD))


def test_a_journal_that_cannot_be_written(bench, tmp_path):
    (tmp_path / "file").touch()
    bench.journal = FileJournal(tmp_path / "file" / "journal")
    with pytest.raises(InputError, match="cannot be written"):
        bench.apply(plan_of(GOOD))
    assert bench.requests() == []


def test_a_journals_name_depends_only_on_the_cloud_and_what_the_plan_does(tmp_path):
    cloud, plan = CloudIdentity("1234"), plan_of(GOOD, action("nop"), created_at=MADE)
    name = journal_path(tmp_path, cloud, plan).name
    assert name == "637a76f73d638b71-2814bc53bf9f6016.jsonl"  # Later versions must find it.
    assert journal_path(tmp_path, cloud, replace(plan, summary="reworded")).name == name
    assert journal_path(tmp_path, cloud, replace(plan, actions=[])).name != name
    assert journal_path(tmp_path, CloudIdentity("5678"), plan).name != name
