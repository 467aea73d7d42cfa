"""Planning an evacuation, and what `check`, `report` and `undo` make of the plan."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.random_clouds import random_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError, PlanningError
from trimtab.failover.check import check_failover
from trimtab.maintenance.evacuation import plan_evacuation
from trimtab.maintenance.undo import plan_undo
from trimtab.model.actions import evacuations_of
from trimtab.model.plan import Action
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_cloud, check_plan
from trimtab.strategies.base import Proposal
from trimtab.strategies.dummy import Dummy

FENCED = {"state": "down", "forced_down": True}
INPUTS = {"resource_id": "g", "source_node": "dead", "destination_node": "A"}


def cloud(*others, **fields):
    return Cloud(*(others or "AB")).host("dead", **FENCED | fields)


def planned(cloud, *hosts, **options):
    plan = plan_evacuation(cloud.snapshot(), hosts or ["dead"], **options)
    return plan, {each.resource_id: each for each in evacuations_of(plan).values()}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"state": "up", "forced_down": False}, "dead is up"),
        ({"state": "up"}, "dead is up"),
        ({"forced_down": False}, "not marked as forced down.*service set --down dead nova-compute"),
    ],
)
def test_only_a_host_that_is_down_and_forced_down_is_planned_for(fields, message):
    with pytest.raises(InputError, match=message):
        planned(cloud(**fields).guest("g", "dead"))


def test_a_selector_that_takes_in_a_living_host_is_refused_whole():
    with pytest.raises(InputError, match="A is up"):
        planned(cloud().aggregate("rack", "dead", "A"), "aggregate:rack")


def test_guests_are_spread_within_their_zone_and_leave_it_only_for_lack_of_room():
    site = cloud().host("far", gib=512).zone("east", "dead", "A", "B").zone("west", "far")
    for number in range(4):
        site.guest(f"g{number}", "dead", gib=16)
    plan, evacuations = planned(site)
    assert sorted(each.destination_node for each in evacuations.values()) == [*"AABB"]
    assert "another availability zone" not in str(plan.warnings)
    site.guest("huge", "dead", gib=100)
    plan, evacuations = planned(site)
    assert evacuations["huge"].destination_node == "far"
    assert "1 guest to another availability zone: huge" in str(plan.warnings)
    plan, _ = planned(site, scope=Scope(zones=("east",)))
    assert [each.instance for each in plan.unresolved] == ["huge"]


@pytest.mark.parametrize(
    ("fields", "step"),
    [
        ({"state": "paused"}, "--state active g"),
        ({"state": "resized"}, "--state active g"),
        ({"state": "error"}, "--include-error"),
        ({"task_state": "migrating"}, "no other host runs"),
        ({"task_state": "rebuild_spawning"}, "no other host runs"),
        ({"task_state": "deleting"}, "host is back"),
        ({"specs": {"hw:tpm_version": "2.0"}}, "Bring its host back"),
        ({"unverified": ["a vGPU"]}, "--allow-unverified"),
        ({"gib": 65}, "Make room"),
    ],
)
def test_a_guest_that_cannot_go_is_named_with_a_next_step_and_takes_no_room(fields, step):
    site = cloud("A").guest("g", "dead", **{"gib": 64} | fields).guest("other", "dead")
    plan, evacuations = planned(site)
    assert (plan.outcome, list(evacuations)) == ("partial", ["other"])
    assert [(each.instance, step in each.next_step) for each in plan.unresolved] == [("g", True)]


def test_an_affinity_group_stays_unless_a_member_is_on_a_living_host():
    site = cloud().guest("g", "dead").guest("h", "dead").group("affinity", "g", "h")
    site.guest("i", "dead").guest("j", "B").group("affinity", "i", "j")
    plan, evacuations = planned(site)
    assert {ident: each.destination_node for ident, each in evacuations.items()} == {"i": "B"}
    assert ["delete its server group" in each.next_step for each in plan.unresolved] == [True] * 2


def test_locks_and_stuck_reboots_hold_nobody_and_a_reset_ends_a_move():
    site = cloud().guest("locked", "dead", locked=True, metadata={"optimize": "false"})
    site.guest("stuck", "dead", task_state="rebooting_hard").guest("off", "dead", state="stopped")
    site.guest("reset", "dead", state="error").migration("reset", "dead", "A")
    plan, evacuations = planned(site, include_error=True)
    states = {ident: each.instance_state for ident, each in evacuations.items()}
    assert states == {"locked": "active", "stuck": "active", "off": "stopped", "reset": "active"}
    assert plan.outcome == "solved"


def test_a_follower_waits_for_the_guest_that_its_hint_names():
    site = cloud().guest("g", "dead", scheduler_hints={"same_host": ["lead"]}).guest("lead", "dead")
    first, second = planned(site)[0].actions
    assert (first.input_parameters["resource_id"], second.parents) == ("lead", (first.id,))


@pytest.mark.parametrize(
    ("host", "guest", "ephemeral", "fate", "warning"),
    [
        ({}, {}, 0, "lost", "Data will be lost"),
        ({}, {"volume_backed": True}, 0, "kept", None),
        ({}, {"volume_backed": True}, 5, "lost", "Data will be lost"),
        ({"storage_domain": "ceph"}, {}, 5, "kept", None),
        ({"disk_gb": 90_000}, {}, 0, "unknown", "Data may be lost"),
    ],
)
def test_the_plan_says_what_becomes_of_local_disks(host, guest, ephemeral, fate, warning):
    site = Cloud().host("A", **host).host("dead", **FENCED, **host).guest("g", "dead", **guest)
    site.data["flavors"][0]["ephemeral_gb"] = ephemeral
    plan, evacuations = planned(site)
    assert evacuations["g"].local_disk == fate
    assert [each[:4] for each in plan.warnings] == (["Data"] if warning else [])
    assert not warning or plan.warnings[0].startswith(warning)


@pytest.mark.parametrize("seed", range(25))
def test_a_plan_is_legal_and_restarts_every_guest_that_the_failover_check_calls_safe(seed):
    snapshot = msgspec.convert(random_cloud(seed), Snapshot)
    dead = [host.name for at, host in enumerate(snapshot.hosts) if at < 2 or host.state == "down"]
    snapshot = replace(
        snapshot,
        hosts=[replace(host, **FENCED) if host.name in dead else host for host in snapshot.hosts],
        instances=[replace(each, state="active", task_state=None) for each in snapshot.instances],
        migrations=[],
    )
    plan = plan_evacuation(snapshot, dead)
    stranded = sum(len(each.stranded) for each in check_failover(snapshot) if each.host in dead)
    left = [guest.id for guest in snapshot_after(snapshot, plan).instances if guest.host in dead]
    assert sorted(left) == sorted(each.instance for each in plan.unresolved)
    assert len(left) <= stranded
    assert check_plan(snapshot, plan) == []


def test_check_and_report_judge_the_evacuations_against_the_snapshot(tmp_path):
    now, plan, page = tmp_path / "now.json", tmp_path / "plan.json", tmp_path / "page.html"
    site = cloud().guest("g", "dead")
    assert trimtab("evacuate", site.write(now), "dead", "-o", plan, "--html", page).status == 0
    assert "local disk is lost" in page.read_text()
    checked = trimtab("check", now, plan, "--failover")
    assert (checked.status, "Down already" in checked.out) == (0, False)
    reported = trimtab("report", now, plan, "-o", page)
    assert (reported.status, "down with guests" in reported.out) == (0, False)

    site.data["hosts"][-1]["forced_down"] = False
    checked = trimtab("check", site.write(now), plan, "--format", "json")
    (found,) = checked.json()["rejections"]
    assert (checked.status, found["list"], found["reasons"]) == (1, "actions", ["not_fenced"])
    assert "1 of the plan's 1 move breaks" in trimtab("report", now, plan, "-o", page).out

    document = json.loads(plan.read_text())
    del document["actions"][0]["input_parameters"]["destination_node"]
    plan.write_text(json.dumps(document))
    for done in (trimtab("check", now, plan), trimtab("report", now, plan, "-o", page)):
        assert (done.status, "actions[0]" in done.err) == (2, True)


@pytest.mark.parametrize(("state", "faults"), [("down", 0), ("up", 1)])
def test_an_allocation_on_the_old_host_is_a_fault_only_once_that_is_up(state, faults):
    site = Cloud("A").host("old", state=state, allocated={"MEMORY_MB": 2048})
    found = check_cloud(site.guest("g", "A", allocated_on=["A", "old"]).snapshot())
    assert (len(found.violations), found.leaks) == (faults, [])


def test_undo_migrates_the_guests_back_once_the_host_is_in_service():
    site = cloud().guest("g", "dead")
    plan, _ = planned(site)
    after = snapshot_after(site.snapshot(), plan)
    assert plan_undo(after, plan).outcome == "blocked"
    hosts = [replace(host, state="up", forced_down=False) for host in after.hosts]
    back = plan_undo(replace(after, hosts=hosts), plan)
    assert [(move.destination, move.migration_type) for move in back.moves] == [("dead", "live")]
    assert (back.actions, "local disks" in str(back.warnings)) == ([], True)


def test_no_strategy_can_plan_an_evacuation():
    class Eager(Dummy):
        def propose(self):
            return Proposal("", actions=[Action("evacuate", INPUTS)])

    snapshot = cloud().guest("g", "dead").snapshot()
    actions = [{"action_type": "evacuate", "input_parameters": INPUTS}]
    with pytest.raises(InputError, match="no audit can evacuate"):
        make_plan(snapshot, "actuator", {"actions": actions})
    with pytest.raises(InputError, match="no strategy 'evacuate'"):
        make_plan(snapshot, "evacuate")
    with pytest.raises(PlanningError, match="only `trimtab evacuate`"):
        make_plan(snapshot, Eager)
