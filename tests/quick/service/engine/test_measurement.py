"""The load that the engine measures: after each plan, and all the time."""

import pytest

from tests.support.applying import Crash
from trimtab.errors import MetricsError
from trimtab.service.engine.data_model.load_sample import last_load_sample
from trimtab.service.engine.plans.measurement import measured_hosts
from trimtab.service.store.tables import Measurement


def run(service, *args):
    service.start(plan := service.planned(*args))
    service.tick()
    assert service.fresh(plan).state == "SUCCEEDED"
    return plan


def measurement(service):
    (row,) = service.store.find(Measurement)
    return row


def found(service):
    hosts = measured_hosts(measurement(service)).values()
    return {each.host: (each.percent, each.unplanned) for each in hosts}


def sampled(service, metric="instance_cpu_usage"):
    return [host.before.figure for host in last_load_sample(service.store).loads[metric]]


def test_another_engine_measures_once_the_period_has_passed_and_only_once(service):
    plan = run(service, "workload_balance", {"period": 600})
    ended = service.fresh(plan).updated_at
    service.engine = service.new_engine("two")
    service.tick(599)
    assert found(service) == {}
    service.tick(2)
    assert found(service) == dict.fromkeys("abcd", (25, 0))
    first = measurement(service).measured_at
    service.tick(600)
    assert (measurement(service).measured_at, service.fresh(plan).updated_at) == (first, ended)


def test_a_skipped_move_shows_at_both_its_ends(service):
    plan = service.planned()
    service.set(skipped := service.actions(plan)[-1], state="SKIPPED")
    service.start(plan)
    service.tick()
    service.tick(301)
    ends = [skipped.input_parameters[f"{end}_node"] for end in ("source", "destination")]
    assert [found(service)[host] for host in ends] == [(37.5, 1), (12.5, 1)]


def test_a_source_that_fails_is_asked_again_until_it_is_too_late(service):
    run(service)
    service.fail("measure", MetricsError("Gnocchi is away"), times=100)
    service.tick(301)
    row = measurement(service)
    assert (row.fault, row.hosts) == ("Gnocchi is away", []) and row.next_try_at
    service.faults.clear()
    service.tick(3601)
    row = measurement(service)
    assert (row.fault, row.hosts, row.next_try_at) == ("Gnocchi is away", [], None)


def test_an_engine_that_dies_measuring_loses_nothing(service):
    run(service)
    service.tick(299)
    service.fail("measure", Crash())
    with pytest.raises(Crash):
        service.tick(2)
    service.engine = service.new_engine("two")
    service.tick(121)
    assert found(service)["a"] == (25, 0) and measurement(service).fault is None


def test_the_load_sample_follows_a_plan_without_waiting_for_its_turn(service):
    run(service)
    service.tick(1)
    assert sampled(service) == ["25.0%"] * 4


def test_unknown_load_is_not_zero(cloud, serve):
    cloud.guest("quiet", "b", cores=None).guest("half", "a", cores=None)
    service = serve()
    service.tick()
    assert sampled(service) == ["≥ 50.0%", "unknown", "50.0%", "0.0%"]
    service.fail("measure", MetricsError("Gnocchi is away"))
    service.tick(301)
    assert sampled(service) == ["≥ 50.0%", "unknown", "50.0%", "0.0%"]  # The last known figures.
    assert sampled(service, "allocated_ram")[0] == "15.6%"
    assert last_load_sample(service.store).fault == "Gnocchi is away"
