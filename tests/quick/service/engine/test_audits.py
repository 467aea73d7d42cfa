"""When audits run, and what they say."""

from datetime import UTC, datetime, timedelta

import pytest

from trimtab.errors import CloudError, InputError, MetricsError
from trimtab.service.engine.audits.schedule import check_interval, run_after


def test_a_oneshot_audit_runs_once_and_recommends_a_plan(service):
    audit = service.audit()
    service.tick()
    service.tick(60)
    (plan,) = service.plans(audit)
    audit = service.fresh(audit)
    assert (audit.state, audit.hostname, audit.status_message) == ("SUCCEEDED", "one", None)
    assert service.states(plan) == ("RECOMMENDED", ["PENDING"] * 4)
    assert plan.efficacy["instance_migrations_count"] == 4
    inputs = [action.input_parameters for action in service.actions(plan)]
    assert sorted(each["source_node"] for each in inputs) == ["a", "a", "c", "c"]
    assert not service.requests()


def test_the_scope_holds(service):
    scope = [{"compute": [{"exclude": [{"compute_nodes": [{"name": "c"}, {"name": "d"}]}]}]}]
    inputs = [each.input_parameters for each in service.actions(service.planned(scope=scope))]
    assert [(each["source_node"], each["destination_node"]) for each in inputs] == [("a", "b")] * 2


def test_an_empty_plan_says_whether_all_is_well_or_nothing_can_move(cloud, serve):
    for guest in cloud.data["instances"]:
        guest["locked"] = True
    service = serve()
    well, stuck = service.planned(parameters={"threshold": 60}), service.planned()
    assert (service.states(well), service.states(stuck)) == (("SUCCEEDED", []), ("FAILED", []))
    assert "60%" in well.status_message and "Unresolved" not in well.status_message
    assert "Unresolved: a: " in stuck.status_message and "locked" in stuck.status_message


@pytest.mark.parametrize(
    ("call", "error", "said"),
    [
        ("snapshot", CloudError("Nova: no answer"), "Nova: no answer"),
        ("measure", MetricsError("Gnocchi has no sample"), "Gnocchi has no sample"),
        ("measure", KeyError("hunter2"), "trimtab failed with KeyError; the service's log has"),
    ],
)
def test_a_failed_audit_says_why(service, call, error, said):
    audit = service.audit()
    service.fail(call, error)
    service.tick()
    audit = service.fresh(audit)
    assert (audit.state, service.plans(audit)) == ("FAILED", [])
    assert audit.status_message.startswith(said) and "hunter2" not in audit.status_message


def test_a_scope_that_names_no_host_fails_the_audit(service):
    audit = service.audit(scope=[{"availability_zones": [{"name": "nowa"}]}])
    service.tick()
    assert "Did you mean 'nova'?" in service.fresh(audit).status_message


def test_a_dummy_audit_and_its_plan_need_no_cloud(service):
    for call in ("snapshot", "now", "outline"):
        service.fail(call, CloudError("away"), times=99)
    plan = service.planned("dummy", auto_trigger=True)
    service.tick()
    assert service.states(plan) == ("SUCCEEDED", ["SUCCEEDED"] * 3)


def test_an_audit_that_is_cancelled_as_it_runs_leaves_no_plan(service):
    audit = service.audit(auto_trigger=True)
    service.after(0, lambda: service.set(audit, state="CANCELLED"))
    service.tick()
    assert (service.fresh(audit).state, service.plans(audit)) == ("CANCELLED", [])


def test_a_continuous_audit_keeps_to_its_times_and_withdraws_its_older_plans(service):
    start, end = (service.now() + timedelta(seconds=each) for each in (100, 250))
    audit = service.audit(audit_type="CONTINUOUS", interval="60", start_time=start, end_time=end)
    for _ in range(32):
        service.tick(10)
    plans = service.plans(audit)
    assert [(plan.created_at - start).total_seconds() for plan in plans] == [0, 60, 120]
    assert [plan.state for plan in plans] == ["CANCELLED", "CANCELLED", "RECOMMENDED"]
    assert service.fresh(audit).state == "SUCCEEDED"


def test_cron_runs_that_were_missed_come_to_one(service):
    audit = service.audit("dummy", audit_type="CONTINUOUS", interval="*/15 * * * *")
    for later in (60, 3600, 1, 838, 1):
        service.tick(later)
    assert [f"{plan.created_at:%H:%M}" for plan in service.plans(audit)] == ["11:01", "11:15"]


def test_a_continuous_audit_survives_a_failed_run(service):
    audit = service.audit(audit_type="CONTINUOUS", interval="60")
    service.fail("measure", MetricsError("Gnocchi is away"))
    service.tick()
    failed = service.fresh(audit)
    assert failed.state == "ONGOING" and failed.status_message.endswith("failed: Gnocchi is away")
    service.tick(60)
    assert (len(service.plans(audit)), service.fresh(audit).status_message) == (1, None)


def test_a_suspended_audit_rests(service):
    audit = service.audit("dummy", audit_type="CONTINUOUS", interval="60")
    counts = []
    for state in ("PENDING", "SUSPENDED", "ONGOING"):
        service.set(audit, state=state)
        service.tick(60)
        counts.append(len(service.plans(audit)))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize(("force", "plans"), [(False, 1), (True, 2)])
def test_a_continuous_audit_waits_for_its_own_plan_unless_forced(service, force, plans):
    fields = {"interval": "5", "auto_trigger": True, "force": force}
    audit = service.audit(audit_type="CONTINUOUS", **fields)
    service.tick()
    counts = []
    service.after(12, lambda: (service.tick(), counts.append(len(service.plans(audit)))))
    service.tick()
    assert counts == [plans]


def test_an_event_audit_runs_for_each_call_even_after_a_failure(service):
    audit, seen = service.audit(audit_type="EVENT"), []
    service.tick()
    service.fail("measure", MetricsError("away"))
    for is_called in (False, True, True, False, True):
        if is_called:
            service.set(audit, triggered_at=service.now())
        service.tick(1)
        seen.append((service.fresh(audit).state, len(service.plans(audit))))
    assert seen == [("PENDING", 0), ("FAILED", 0), *[("SUCCEEDED", 1)] * 2, ("SUCCEEDED", 2)]


@pytest.mark.parametrize(
    ("interval", "then"),
    [
        ("90", "Mon 10:01:30"),
        ("30 2 * * sat", "Sat 02:30:00"),
        ("@daily", "Tue 00:00:00"),
        ("5 * * * * 20", "Mon 10:05:20"),
        ("0 0 ? * WED", "Wed 00:00:00"),
        ("0 22-2 * * *", "Mon 22:00:00"),
        ("0 3 * * sat-sun", "Sat 03:00:00"),
        ("0 11 * * fri-mon", "Mon 11:00:00"),
        ("0 0 * * L5", "Fri 00:00:00"),
    ],
)
def test_intervals(interval, then):
    assert f"{run_after(interval, datetime(2026, 1, 5, 10, tzinfo=UTC)):%a %X}" == then


@pytest.mark.parametrize(
    "interval",
    ["", "0", "-5", "1.5", "²", "9" * 5000, "* * *", "61 * * * *", "0 0 30 2 *", "*/0 * * * *"],
    ids=lambda text: text[:12],
)
def test_bad_intervals(interval):
    with pytest.raises(InputError, match="interval"):
        check_interval(interval)
