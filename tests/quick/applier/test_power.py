import pytest

from tests.support.applying import Bench, Crash
from tests.support.power import IS_FREED, IS_OFF, hot_cloud, quiet_cloud, switching
from trimtab.api import make_plan
from trimtab.cloud.protocol import Refused
from trimtab.config.power_settings import PowerOptions
from trimtab.config.settings import ApplierOptions, Settings
from trimtab.errors import CloudError
from trimtab.model.power import FREED, OFF_FAILED, SWITCHED_OFF, WAKE_FAILED


def service(bench, name):
    host = bench.fake_cloud.service(name)
    return host.state, host.disabled_reason


def test_a_host_is_marked_first_and_done_once_nova_misses_it():
    bench = Bench(quiet_cloud())
    assert bench.succeeds(switching("off", "f"))
    assert bench.requests() == [("f", False, SWITCHED_OFF), ("f", False)]
    assert service(bench, "f") == ("down", SWITCHED_OFF)
    assert bench.apply(switching("off", "f")) == {"f": "already"}
    assert len(bench.requests()) == 2


@pytest.mark.parametrize(
    ("host", "state", "why"),
    [
        ("a", "off", "it is enabled"),
        ("theirs", "off", "it is disabled (new disks)"),
        ("held", "off", "held has 1 guest: stopped"),
        ("leaky", "off", "Placement holds resources"),
        ("target", "off", "a migration to or from target is not over"),
        ("dead", "off", "dead is down"),
        ("dead", "on", "trimtab did not switch dead off"),
        ("fenced", "on", "fenced is forced down"),
        ("nowhere", "off", "there is no host nowhere"),
    ],
)
def test_a_plan_written_by_hand_switches_no_other_host(host, state, why):
    cloud = quiet_cloud(freed=("held", "target")).guest("stopped", "held", state="stopped")
    cloud.host("theirs", status="disabled", disabled_reason="new disks")
    cloud.host("leaky", **IS_FREED, allocated={"MEMORY_MB": 512})
    cloud.host("dead", **IS_FREED, state="down").host("fenced", **IS_OFF, forced_down=True)
    cloud.guest("moving", "a", task_state="migrating").migration("moving", "a", "target")
    bench = Bench(cloud)
    assert bench.job(switching(state, host)).dry_run()[host].status == "skipped"
    assert not bench.succeeds(switching(state, host))
    assert why in bench.outcomes[host].reason and bench.requests() == []


def test_a_guest_that_lands_after_the_first_check_keeps_the_host_on():
    bench = Bench(quiet_cloud())
    bench.at(3, lambda: bench.boot("late", "f", like="a1"))
    assert not bench.succeeds(switching("off", "f"))
    assert (bench.outcomes["f"].reason, bench.requests("set_power")) == ("f has 1 guest: late", [])
    assert service(bench, "f") == ("up", FREED)


def test_an_operator_who_enables_the_host_while_the_bmc_answers_keeps_it_on():
    bench = Bench(quiet_cloud())
    bench.fake_cloud.power = lambda host: bench.fake_cloud.set_service(host, True) or "on"
    assert bench.apply(switching("off", "f")) == {"f": "skipped"} and bench.requests() == []


def test_a_bmc_that_is_off_beside_a_running_host_is_another_machines():
    bench = Bench(quiet_cloud())
    bench.fake_cloud.bmcs.off.add("f")
    assert bench.job(switching("off", "f")).dry_run()["f"].status == "skipped"
    assert bench.apply(switching("off", "f")) == {"f": "skipped"} and bench.requests() == []


def test_a_wrong_machine_is_switched_on_again_and_the_run_stops():
    bench = Bench(quiet_cloud(freed="fg"))
    bench.fake_cloud.bmcs.service_down_time = 10**6  # The host itself runs on.
    one_at_a_time = {"parallelization": {"change_node_power_state": 1}}
    statuses = bench.apply(switching("off", "f", "g"), **one_at_a_time)
    assert statuses == {"f": "failed", "g": "not_started"}
    assert bench.requests("set_power") == [("f", False), ("f", True)]
    assert "another machine? It was switched on again." in bench.outcomes["f"].reason
    assert service(bench, "f") == ("up", OFF_FAILED)


def test_a_host_that_ignores_the_shutdown_fails_and_is_asked_once():
    bench = Bench(quiet_cloud())
    bench.fake_cloud.bmcs.shutdown = 10**6
    assert bench.apply(switching("off", "f")) == {"f": "failed"}
    assert (service(bench, "f"), len(bench.times("set_power"))) == (("up", OFF_FAILED), 1)


@pytest.mark.parametrize("error", [Refused("wrong password", 403), CloudError("no answer")])
def test_a_bmc_that_fails_leaves_a_freed_host_as_it_is_and_marks_one_that_should_wake(error):
    bench = Bench(quiet_cloud())
    bench.fail("power", error, times=1000)
    assert not bench.succeeds(switching("off", "f"))
    assert (bench.outcomes["f"].reason, service(bench, "f")) == (str(error), ("up", FREED))
    assert (len(bench.times("power")) == 1) == isinstance(error, Refused)
    assert bench.apply(switching("on", "z")) == {"z": "failed"}
    assert service(bench, "z") == ("down", WAKE_FAILED)


def test_a_drained_host_is_neither_switched_nor_enabled_by_an_earlier_plan():
    bench = Bench(quiet_cloud())
    snapshot = bench.fake_cloud.snapshot()
    waking = make_plan(snapshot, "saving_energy", {"min_free_hosts_num": 2})
    assert bench.succeeds(make_plan(snapshot, "host_maintenance", {"maintenance_node": "f,z"}))
    assert {service(bench, host)[1] for host in "fz"} == {"watcher_maintaining"}
    assert not bench.succeeds(waking) and not bench.succeeds(switching("off", "f"))
    assert (bench.disabled(), bench.requests("set_power")) == ({"f", "z"}, [])


def balance(bench):
    return make_plan(bench.fake_cloud.snapshot(), parameters={"threshold": 50})


def test_balancing_powers_on_waits_enables_and_then_moves():
    bench = Bench(hot_cloud())
    assert bench.succeeds(balance(bench))
    (on,), enabled = bench.times("set_power"), bench.times("set_service")[-1]
    assert on + bench.fake_cloud.bmcs.boot <= enabled <= min(bench.times("migrate"))
    assert balance(bench).outcome == "nothing_to_do"


def test_a_host_that_failed_to_wake_gets_no_guest_and_the_next_plan_takes_another():
    bench = Bench(hot_cloud())
    first = (plan := balance(bench)).moves[0].destination
    bench.fake_cloud.bmcs.unbootable.add(first)
    assert not bench.succeeds(plan) and bench.requests("migrate") == []
    assert service(bench, first) == ("down", WAKE_FAILED)
    assert bench.succeeds(plan := balance(bench))
    assert first not in {move.destination for move in plan.moves}


def test_a_host_that_is_still_shutting_down_is_not_taken_for_awake():
    bench = Bench(quiet_cloud())
    bench.fail("set_power", Crash(), effect=True)
    with pytest.raises(Crash):
        bench.apply(switching("off", "f"))
    bench.journal.clear()
    assert bench.succeeds(switching("on", "f"))
    bench.clock.sleep(1000)
    assert (service(bench, "f"), bench.fake_cloud.power("f")) == (("up", FREED), "on")


@pytest.mark.parametrize(("state", "host"), [("off", "f"), ("on", "z")])
@pytest.mark.parametrize("call", ["set_service", "set_power"])
@pytest.mark.parametrize("effect", [False, True])
def test_a_run_that_is_killed_at_a_request_is_finished_by_the_next(state, host, call, effect):
    bench = Bench(quiet_cloud())
    bench.fail(call, Crash(), effect=effect)
    with pytest.raises(Crash):
        bench.apply(switching(state, host))
    assert bench.succeeds(switching(state, host)) and bench.fake_cloud.power(host) == state
    assert len(bench.times("set_power")) == 1 + (call == "set_power" and not effect)


def test_the_timeout_for_waking_is_the_configured_one():
    bench = Bench(quiet_cloud())
    settings = Settings(power=PowerOptions(wake_timeout=100), applier=ApplierOptions())
    assert bench.apply(switching("on", "z"), settings=settings) == {"z": "failed"}
    assert "z is not back after 100 s" in bench.outcomes["z"].reason
