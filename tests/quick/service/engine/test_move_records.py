"""The record of each move, and of who asked for it."""

from tests.support.stored_records import Api, replacing
from trimtab.config.engine_settings import EngineOptions
from trimtab.service.store import history
from trimtab.service.store.totals import totals

DAY = 86400


def moves(service, **filters):
    with service.store.reading() as session:
        return history.moves(session, **filters)


def counted(service):
    with service.store.reading() as session:
        return {key: count for key, count in totals(session, "moves").items() if " " not in key}


def test_a_move_names_its_guest_hosts_times_and_user(cloud, serve):
    cloud.guest("web", "a", project_id="p1")
    service = serve()
    plan, seen = service.moving(("web", "a", "b"), ("c1", "c", "d")), []
    Api(service.store)("POST", f"/v1/action_plans/{plan.uuid}/start")
    service.after(5, lambda: seen.extend(moves(service, instance="web")))
    service.tick()
    assert [(each.result, each.ended_at) for each in seen] == [("running", None)]
    (move,) = moves(service, project="p1")
    assert (move.instance, move.instance_name, move.source, move.destination, move.result) == (
        *("web", "web", "a", "b", "done"),
    )
    assert (move.requested_by, move.requested_by_type) == ("a local user", "user")
    assert move.plan_uuid == plan.uuid and move.started_at < move.ended_at and move.migration_uuid
    for filters in ({"instance": "WEB"}, {"host": "a"}, {"host": "b"}):
        assert [each.uuid for each in moves(service, **filters)] == [move.uuid]
    assert counted(service) == {"done": 2}


def test_a_plan_that_starts_by_itself_names_its_audit_and_its_reasons(service):
    audit = service.audit(auto_trigger=True)
    service.tick()
    service.tick()
    found = moves(service)
    assert len(found) == 4
    assert {(m.requested_by, m.requested_by_id, m.requested_by_type) for m in found} == {
        (f"audit {audit.name}", audit.uuid, "audit")
    }
    described = {
        action.uuid: action.description for action in service.actions(*service.plans(audit))
    }
    assert all(described[move.uuid].endswith(f"({move.reason})") for move in found)


def test_a_failure_is_kept_and_a_move_that_was_never_tried_is_not(cloud, serve):
    cloud.guest("bad", "a", metadata={"lab:fail": "rollback"})
    service = serve()
    plan, api = service.moving(("bad", "a", "b"), ("c1", "c", "d")), Api(service.store)
    api("PATCH", f"/v1/actions/{service.actions(plan)[1].uuid}", replacing(state="SKIPPED"))
    service.start(plan)
    service.tick()
    (move,) = moves(service)
    assert (move.instance, move.result) == ("bad", "failed") and "rolled back" in move.message
    assert counted(service) == {"failed": 1}


def test_a_move_that_outlives_its_engine_is_recorded_and_counted_once(service):
    service.start(service.moving(("a1", "a", "b")))
    service.crash_after(5)
    service.engine = service.new_engine("one")
    service.tick(later=600)
    assert [move.result for move in moves(service)] == ["done"]
    with service.store.reading() as session:
        assert totals(session, "moves") == {"done": 1}  # Nobody saw it end, so it has no time.


def test_a_move_stays_after_its_plan_until_its_own_time_is_over(serve):
    service = serve(engine=EngineOptions(keep_records=DAY))
    service.start(plan := service.moving(("a1", "a", "b")))
    service.tick()
    service.tick(later=364 * DAY)
    assert service.fresh(plan) is None and len(moves(service)) == 1
    service.tick(later=2 * DAY)
    assert not moves(service) and counted(service) == {"done": 1}
