"""Plans that an operator starts, cancels and edits, and several at once."""

from itertools import pairwise

import pytest

from tests.support.stored_records import Api
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.config.settings import ApplierOptions
from trimtab.errors import CloudError

FROM_A = [("a1", "a", "b"), ("a2", "a", "b")]


def test_a_started_plan_moves_its_guests(service):
    plan, seen = service.moving(*FROM_A), []
    service.start(plan)
    service.after(5, lambda: seen.append(service.states(plan)))
    service.tick()
    assert seen == [("ONGOING", ["ONGOING", "PENDING"])]
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 2)
    assert service.host_of("a1") == service.host_of("a2") == "b"


def test_the_api_shows_how_far_a_copy_is(service):
    service.fake_cloud.migrations.script = lambda *_: ScriptedOutcome(100)
    plan, api, seen = service.moving(*FROM_A), Api(service.store), []
    service.start(plan)
    service.after(60, lambda: seen.extend(api("GET", "/v1/actions/detail")["actions"]))
    service.tick()
    copying, waiting = seen
    percent, seconds = (copying["progress"][key] for key in ("percent", "seconds_left"))
    assert 40 <= percent < 60 and seconds == pytest.approx(100 - percent, abs=2)
    assert copying["status_message"].startswith(f"running: {percent}% copied")
    assert "progress" not in waiting
    assert "progress" not in api("GET", f"/v1/actions/{copying['uuid']}")


def test_a_failed_move_fails_the_plan_and_says_why(cloud, serve):
    cloud.guest("bad", "a", metadata={"lab:fail": "rollback"})
    service = serve()
    service.start(plan := service.moving(("bad", "a", "b")))
    service.tick()
    assert service.states(plan) == ("FAILED", ["FAILED"])
    assert "rolled back" in service.actions(plan)[0].status_message
    assert service.fresh(plan).status_message.startswith("1 action failed. The first: Nova's")


def test_cancelling_follows_the_move_in_flight_and_starts_no_other(service):
    service.start(plan := service.moving(*FROM_A))
    service.after(5, lambda: service.set(plan, state="CANCELLING"))
    service.tick()
    assert service.states(plan) == ("CANCELLED", ["SUCCEEDED", "CANCELLED"])
    assert service.requests() == [("a1", "b", "live")]


def test_a_cancel_between_the_check_and_the_request_is_heeded(service):
    service.start(plan := service.moving(*FROM_A))
    read = service.fake_cloud.part
    service.fake_cloud.part = lambda *args: (service.set(plan, state="CANCELLING"), read(*args))[1]
    service.tick()
    assert (service.states(plan), service.requests()) == (("CANCELLED", ["CANCELLED"] * 2), [])


def test_what_needs_a_skipped_move_is_not_done(service):
    plan = service.moving(("a1", "a", "b"), ("a1", "b", "d"))
    first, second = service.actions(plan)
    assert second.parents == [first.uuid]
    service.set(first, state="SKIPPED", status_message="Action skipped by user.")
    service.start(plan)
    service.tick()
    assert (service.states(plan), service.requests()) == (
        ("SUCCEEDED", ["SKIPPED", "CANCELLED"]),
        [],
    )
    assert [action.status_message for action in service.actions(plan)] == [
        "Action skipped by user.",
        f"It needs {first.uuid}, which did not succeed.",
    ]


def test_a_skipped_nop_holds_nothing_up(service):
    plan = service.planned("dummy")
    service.set(service.actions(plan)[1], state="SKIPPED")
    service.start(plan)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED", "SKIPPED", "SUCCEEDED"])
    assert service.fresh(plan).status_message == "One or more actions were skipped."


def test_a_move_that_has_become_wrong_is_skipped(service):
    service.start(plan := service.moving(("a1", "a", "b")))
    service.fake_cloud.set_service("b", False)
    service.tick()
    assert (service.states(plan), service.requests()) == (("SUCCEEDED", ["SKIPPED"]), [])
    assert "b cannot take the guest" in service.actions(plan)[0].status_message


def test_an_old_plan_moves_nothing(service):
    waiting, started = service.moving(FROM_A[0]), service.moving(FROM_A[1])
    service.start(started)
    service.tick(3601)
    assert service.states(waiting) == ("SUPERSEDED", ["CANCELLED"])
    assert service.states(started) == ("FAILED", ["CANCELLED"])
    assert service.fresh(started).status_message.endswith("Make a new plan.")


@pytest.mark.parametrize(("silences", "state"), [(5, "SUCCEEDED"), (999, "FAILED")])
def test_a_plan_waits_for_a_cloud_that_is_away_but_not_for_ever(serve, silences, state):
    service = serve(applier=ApplierOptions(max_wait=60))
    service.start(plan := service.moving(FROM_A[0]))
    service.fail("outline", CloudError("Nova: no answer"), silences)
    service.tick()
    plan = service.fresh(plan)
    assert (plan.state, "Nova: no" in (plan.status_message or "")) == (state, state == "FAILED")


def test_plans_run_together_only_on_different_hosts_and_none_jumps_the_queue(cloud, serve):
    cloud.host("e").host("f").guest("e1", "e")
    service, held = serve(), []
    moves = [("a1", "a", "b"), ("c1", "c", "b"), ("c2", "c", "d"), ("e1", "e", "f")]
    service.start(*(plans := [service.moving(move) for move in moves]))
    service.new_engine("two", held.append).tick()
    plans = [service.fresh(plan) for plan in plans]
    assert [plan.state for plan in plans] == ["ONGOING", "PENDING", "PENDING", "ONGOING"]
    assert plans[0].uuid in plans[1].status_message and plans[1].uuid in plans[2].status_message


def test_a_plan_that_may_use_any_host_runs_alone(service):
    plans = service.moving(("a1", "a", "b")), service.moving(("c1", "c", "d"))
    service.set(plans[0], hosts=["*", "a"])
    service.start(*plans)
    service.new_engine("two", lambda _work: None).tick()
    assert [service.fresh(plan).state for plan in plans] == ["ONGOING", "PENDING"]


def test_the_limit_on_migrations_counts_a_claim_that_nova_does_not_show_yet(serve):
    service = serve(applier=ApplierOptions(parallelization={"migrate": 1}))
    other, plan = service.moving(("c1", "c", "d")), service.moving(*FROM_A)
    (claimed,) = service.actions(other)
    service.set(claimed, state="ONGOING")
    service.after(40, lambda: service.set(claimed, state="SUCCEEDED"))
    service.start(plan)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 2)
    times = service.times("migrate")
    assert times[0] >= 40 and all(b - a >= 10 for a, b in pairwise(times))


def test_a_plan_whose_hosts_another_has_changed_does_not_run(service):
    stale, newer = (service.planned("workload_balance") for _ in range(2))
    service.start(newer)
    service.tick()
    made = service.requests()
    service.start(stale)
    service.tick()
    assert (service.states(stale)[0], service.requests()) == ("SUPERSEDED", made)


def test_what_a_plan_leaves_undone_is_still_said_after_its_run(cloud, serve):
    cloud.guest("held", "a", locked=True)
    service = serve()
    service.start(plan := service.planned("host_maintenance", {"maintenance_node": "a"}))
    service.tick()
    assert service.states(plan)[0] == "FAILED"
    assert "held stays on a" in service.fresh(plan).status_message


def test_a_recommended_plan_is_superseded_as_soon_as_another_starts_on_its_hosts(service):
    overtaken, dictated = service.planned(), service.moving(("a1", "a", "d"))
    service.start(winner := service.planned())
    seen = []
    service.after(1, lambda: seen.append(service.fresh(overtaken)))
    service.tick()
    assert seen[0].state == "SUPERSEDED" and winner.uuid in seen[0].status_message
    assert service.fresh(dictated).state == "RECOMMENDED"


def test_a_running_plan_says_that_the_cloud_is_away_for_just_as_long_as_it_is(service):
    service.start(plan := service.moving(("a1", "a", "b")))
    seen, away = [], CloudError("Nova is away")
    service.after(1, lambda: service.fail("migrations_changed", away, times=3, effect=True))
    service.after(5, lambda: seen.append(service.fresh(plan)))
    service.after(11, lambda: seen.append(service.fresh(plan)))
    service.tick()
    assert [(each.state, each.status_message) for each in seen] == [
        ("ONGOING", "Waiting for the cloud: Nova is away"),
        ("ONGOING", None),
    ]


def test_a_guest_is_kept_in_place_and_let_go_with_its_other_metadata(cloud, serve):
    cloud.guest("db", "b", metadata={"team": "x"})
    service = serve()
    for state, expected in (("on", {"team": "x", "optimize": "false"}), ("off", {"team": "x"})):
        action = {"action_type": "keep_in_place", "resource_id": "db"}
        asked = {"actions": [action | {"input_parameters": {"state": state}}]}
        first, second = service.planned("actuator", asked), service.planned("actuator", asked)
        for plan in (first, second):
            service.start(plan)
            service.tick()
            assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"])
        assert service.fake_cloud.guest("db").metadata == expected
        assert not service.actions(service.planned("actuator", asked))
    assert len(service.requests("keep_in_place")) == 2
