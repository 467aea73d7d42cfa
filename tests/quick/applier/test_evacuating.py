"""The applier carries an evacuation out on the fake cloud."""

from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench, Crash
from tests.support.clouds import Cloud
from trimtab.cloud.protocol import Refused
from trimtab.errors import CloudError
from trimtab.maintenance.evacuation import plan_evacuation


def scene(**web):
    cloud = Cloud(*"AB").host("dead", state="down", forced_down=True)
    cloud.guest("web", "dead", **web).guest("off", "dead", state="stopped")
    return Bench(cloud), replace(plan_evacuation(cloud.snapshot(), ["dead"]), created_at=None)


def states(bench):
    guests = bench.fake_cloud.state.guests.values()
    return {guest.id: (guest.host != "dead", guest.state) for guest in guests}


def test_a_guest_that_ran_runs_again_and_a_stopped_one_stays_so():
    bench, plan = scene()
    job = bench.job(plan)
    assert job.succeeded(job.dry_run()) and not bench.requests()
    assert job.warnings[0].startswith("Data will be lost for good on the local disks of 2 guests")
    assert bench.succeeds(plan)
    assert states(bench) == {"web": (True, "active"), "off": (True, "stopped")}
    assert "service set --up dead nova-compute" in bench.review.notes[0]
    assert bench.succeeds(plan) and len(bench.requests()) == 2


@pytest.mark.parametrize(("up", "reason"), [(True, "dead is up"), (False, "not marked as forced")])
def test_the_fence_is_checked_again_before_each_request(up, reason):
    bench, plan = scene()
    bench.at(5, lambda: bench.fake_cloud.set_up("dead", up))
    assert not bench.succeeds(plan, parallelization={"evacuate": 1})
    assert len(bench.requests()) == 1 and reason in bench.outcomes["evacuate-2"].reason
    assert bench.review.faults == ["dead still has 1 guest: web."]
    job = bench.job(plan)
    assert not job.succeeded(job.dry_run())


def test_it_waits_out_the_silence_after_the_host_was_marked():
    bench, plan = scene()
    bench.fake_cloud.heard_until["dead"] = bench.fake_cloud.now()
    assert bench.succeeds(plan)
    assert 30 <= min(bench.times("evacuate")) < 35


def test_a_host_that_still_reports_is_not_evacuated_though_it_is_forced_down():
    bench, plan = scene()
    bench.fake_cloud.heard_until["dead"] = bench.fake_cloud.now() + timedelta(days=1)
    assert not bench.succeeds(plan) and not bench.requests()
    assert all("still reports" in each.reason for each in bench.outcomes.values())


@pytest.mark.parametrize("error", [Crash(), CloudError("no reply")])
@pytest.mark.parametrize("effect", [True, False])
def test_each_guest_is_evacuated_once_after_a_kill_or_a_lost_reply(error, effect):
    bench, plan = scene()
    bench.fail("evacuate", error, effect=effect)
    if isinstance(error, Crash):
        with pytest.raises(Crash):
            bench.apply(plan)
    assert bench.succeeds(plan)
    assert [bench.statuses(guest) for guest in ("web", "off")] == [["done"], ["done"]]


def test_a_guest_that_ends_in_error_stops_no_other_and_the_same_plan_tries_it_again():
    bench, plan = scene(gib=8, metadata={"lab:fail": "error"})
    assert not bench.succeeds(plan, parallelization={"evacuate": 1})
    assert states(bench) == {"web": (False, "error"), "off": (True, "stopped")}
    assert "could not start the guest" in bench.outcomes["evacuate-1"].reason
    bench.fake_cloud.state.edit("web", metadata={})
    assert bench.succeeds(plan) and states(bench)["web"] == (True, "active")


def test_a_stopped_guest_that_fell_into_error_is_not_started():
    bench, plan = scene()
    bench.fake_cloud.state.edit("off", state="error")
    assert not bench.succeeds(plan)
    assert [guest for guest, _ in bench.requests()] == ["web"]


def test_a_conflict_is_final():
    bench, plan = scene()
    bench.fail("evacuate", Refused("it has a share", 409))
    assert sorted(bench.apply(plan).values()) == ["done", "failed"]


@pytest.mark.parametrize("stop", [False, True])
def test_another_tools_evacuation_is_awaited_and_judged_by_its_result(stop):
    bench, plan = scene()
    cloud = bench.fake_cloud
    cloud.evacuations.begin(cloud.guest("web"), "B", "masakari", stop=stop)
    assert bench.succeeds(plan) != stop
    assert [guest for guest, _ in bench.requests()] == ["off"]
    assert bench.review.faults == (["web is stopped on B, but it was active."] if stop else [])


def test_a_guest_that_the_plan_leaves_fails_the_run_and_a_deleted_one_does_not():
    bench, plan = scene(state="paused")
    assert not bench.succeeds(plan)
    assert bench.review.guests_left == {"dead": ["web"]}
    bench, plan = scene()
    bench.fake_cloud.delete("web")
    assert bench.succeeds(plan)
