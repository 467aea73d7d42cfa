"""What the page about a plan says, and above all what it does not say of a wrong one."""

import random
import uuid
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.pages import ODD_NAMES, Reader, hot_cloud, oddly_named_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.maintenance.undo import plan_undo
from trimtab.model.plan import Action, HostLoad, Move, Plan
from trimtab.model.scope import Scope
from trimtab.model.snapshot import CloudIdentity
from trimtab.planner.effects import service_action, snapshot_after
from trimtab.report.html.listing import Column, listing
from trimtab.report.html.report import report_page

HOT = hot_cloud().snapshot()
PLAN = make_plan(HOT)


def read(*arguments, **options):
    return Reader(report_page(*arguments, **options).html)


def assert_borne_out(cloud, plan):
    checked = report_page(cloud, plan)
    assert checked == report_page(cloud, plan, is_new=True)
    assert checked.verdict.sentence.startswith(plan.summary.partition(". ")[0])


def test_load_before_and_after_by_host_zone_and_aggregate():
    page = read(HOT, PLAN)
    assert (page.tone, page.headline) == ("good", PLAN.summary)
    assert page.row("A")[:4] == ["A east, fast", "hot → calm", "2 → 1", "37.5% → 18.8%"]
    assert page.row("C")[:4] == ["C west", "calm", "1", "6.2%"]
    assert page.row("east")[:5] == ["east", "zone", "2", "1 → 0", "37.5% → 18.8%"]
    assert page.row("fast")[:5] == ["fast", "aggregate", "1", "1 → 0", "37.5% → 18.8%"]
    assert page.row("0") == ["0", "web ", "A", "B", "live", PLAN.moves[0].reason]
    east = [("hot", "A: 37.5%"), ("s0", "B: 0.0%"), ("s3", "A: 18.8%"), ("s3", "B: 18.8%")]
    assert page.marks[:4] == east
    assert "2 GiB of RAM to copy" in page.text


def test_what_is_unresolved_comes_with_what_would_unblock_it():
    cloud = Cloud("A").host("B", status="disabled").guest("g", "A", 3).guest("h", "A", 3).snapshot()
    plan = make_plan(cloud)
    page, [entry] = read(cloud, plan), plan.unresolved
    assert page.tone == "caution"
    assert f"{entry.reason} What would unblock it: {entry.suggestions[0].text}" in page.text


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("workload_balance", {"threshold": 18, "max_migrations": 2}),
        (
            "workload_balance",
            {"metrics": "instance_ram_usage", "threshold": 30, "max_migrations": 2},
        ),
        ("workload_balance", {"metrics": "allocated_vcpus", "threshold": 25}),
        ("workload_balance", {"metrics": "allocated_ram", "threshold": 50, "max_migrations": 2}),
        ("workload_stabilization", {"thresholds": {"instance_cpu_usage": 0.03}}),
        ("host_maintenance", {"maintenance_node": "node-001"}),
        ("zone_migration", {"compute_nodes": [{"src_node": "node-001"}], "cross_zones": True}),
        ("basic", {"keep_failover": False}),
        ("node_resource_consolidation", {"keep_failover": False}),
    ],
)
def test_the_snapshot_bears_out_every_strategys_plan(strategy, parameters):
    cloud = generate_cloud(15, 1)
    plan = make_plan(cloud, strategy, parameters, suggest=False)
    assert plan.moves
    assert_borne_out(cloud, plan)


def test_the_snapshot_bears_out_a_repair():
    cloud = Cloud("A", "B").guest("web", "A", 2).guest("db", "A", 2, locked=True)
    cloud = cloud.group("anti-affinity", "web", "db").snapshot()
    plan = make_plan(cloud, "policy_repair")
    assert_borne_out(cloud, plan)
    page = read(cloud, plan)
    assert page.row("0")[1:4] == ["web ", "A", "B"]
    assert (page.tone, page.row("A")[2], page.row("B")[2]) == ("good", "2 → 1", "0 → 1")


def test_the_snapshot_bears_out_a_plan_of_actions_alone():
    plan = make_plan(HOT, "dummy")
    assert plan.actions and not plan.moves
    assert_borne_out(HOT, plan)


def test_a_drain_and_its_undoing_show_the_hosts_state():
    drain = make_plan(HOT, "host_maintenance", {"maintenance_node": "B"})
    assert read(HOT, drain).row("B")[1] == "in service → disabled"
    assert "disable B" in read(HOT, drain).text
    drained = snapshot_after(HOT, drain)
    assert read(drained, plan_undo(drained, drain)).row("B")[1] == "disabled → in service"


def test_a_bare_plan_gets_figures_and_no_praise():
    page = read(HOT, Plan(moves=[Move("web", "A", "B")]))
    assert (page.tone, page.headline) == ("plain", "The plan has 1 move and 0 actions.")
    assert page.row("B")[3] == "0.0% → 18.8%"


def test_migrations_with_no_destination_are_said_to_be_left_out():
    plan = Plan(moves=[], actions=[Action("migrate", {"resource_id": "web", "source_node": "A"})])
    assert "leaves 1 migration to Nova's scheduler" in read(HOT, plan).text


@pytest.mark.parametrize(
    ("changes", "headline"),
    [
        ({"moves": [Move("web", "A", "C")]}, "1 of the plan's 1 move breaks a rule."),
        ({"moves": [Move("gone", "A", "B")]}, "1 of the plan's 1 move does not fit this snapshot."),
        ({"moves": [Move("web", "B", "A")]}, "1 of the plan's 1 move does not fit this snapshot."),
        ({"moves": [Move("web", "A", "B", id="m", parents=("m",))]}, "The plan cannot be applied"),
        ({"cloud": CloudIdentity("2")}, "The plan was made for another cloud"),
        ({"actions": [service_action("Z", "disabled")]}, "The plan names hosts that this snap"),
    ],
)
def test_a_wrong_plan_gets_no_picture_of_success(changes, headline):
    page = read(replace(HOT, cloud=CloudIdentity("1")), replace(PLAN, **changes))
    assert (page.tone, page.headline[: len(headline)]) == ("bad", headline)
    assert "Do not apply" in page.text
    assert "→" not in page.text
    assert page.row("A")[1] == "hot"


def test_each_broken_rule_is_named():
    page = read(HOT, Plan(moves=[Move("web", "A", "C")]))
    assert "moves[0], web from A to C:" in page.text
    assert "(ServerGroupAntiAffinityFilter)" in page.text


def test_a_plan_of_an_older_snapshot_is_shown_with_the_newer_load():
    later = hot_cloud().guest("new", "B", 2).snapshot()
    page = read(replace(later, taken_at=HOT.taken_at + timedelta(hours=1)), PLAN)
    assert (page.tone, page.headline) == ("caution", "The plan was made from another snapshot.")
    assert page.row("B")[1:4] == ["calm → hot", "1 → 2", "12.5% → 31.2%"]


@pytest.mark.parametrize("efficacy", [{}, PLAN.efficacy])
def test_a_plan_that_lost_a_move_is_not_called_solved(efficacy):
    page = read(HOT, replace(PLAN, moves=[], efficacy=efficacy))
    assert (page.tone, "no longer match" in page.headline) == ("caution", True)
    assert page.row("A")[1] == "hot"


def test_a_calm_plan_does_not_vouch_for_a_hot_snapshot():
    page = read(HOT, make_plan(Cloud("A", "B", "C").guest("web", "A", 1).snapshot()))
    assert (page.tone, "other load" in page.headline) == ("caution", True)
    assert page.row("A")[1] == "hot"


def test_absurd_figures_in_a_plan_are_unknown():
    loads = [HostLoad("A", 1.7e308, 0), HostLoad("B", -4, 0)]
    assert {look for look, _ in read(HOT, replace(PLAN, loads=loads)).marks} == {"unknown"}


def test_other_scheduler_settings_are_pointed_out():
    lax = replace(HOT, scheduler=replace(HOT.scheduler, enabled_filters=("ComputeFilter",)))
    assert "other scheduler settings" in read(lax, PLAN).text
    assert "other scheduler settings" not in read(HOT, PLAN).text


def test_unknown_load_is_never_zero():
    cloud = Cloud("dark", "dim", "empty").guest("a", "dark", None)
    cloud = cloud.guest("b", "dim", None).guest("c", "dim", 2).snapshot()
    page = read(cloud, make_plan(cloud))
    marks = [("unknown", "dark: unknown"), ("unknown", "dim: ≥ 12.5%"), ("s0", "empty: 0.0%")]
    assert page.marks == marks
    assert page.tone == "caution"
    assert "Hosts over 25% ≥ 0 2 hosts not fully known" in page.text
    assert "1 host of unknown load" in page.text


def test_with_no_measurement_it_shows_allocation():
    cloud = Cloud("A").guest("a", "A", None, gib=16).snapshot()
    assert read(cloud).headline == "The busiest host is at 25.0% allocated RAM."
    assert (
        read(cloud, thresholds={"instance_cpu_usage": None}).headline
        == "No host's CPU load is known."
    )


def test_hosts_out_of_service_or_scope_are_marked_and_not_counted():
    cloud = Cloud("A", "D").host("B", state="down").host("C", status="disabled")
    for host in "ABCD":
        cloud.guest(f"on-{host}", host, 2 if host == "A" else 8)
    plan = make_plan(cloud.snapshot(), scope=Scope(exclude_hosts=("D",)))
    page = read(cloud.snapshot(), plan)
    assert [look for look, _ in page.marks] == ["s2", "down", "disabled", "out"]
    assert (page.tone, page.row("nova")[3:5]) == ("caution", ["0", "12.5%"])


def test_a_guest_in_flight_counts_where_it_is_going():
    page = read(hot_cloud().migration("web", "A", "B").snapshot())
    assert [page.row(name)[3] for name in "AB"] == ["18.8%", "18.8%"]


@pytest.mark.parametrize("cloud", [Cloud(), Cloud().host("A", vcpus=0, gib=0)])
def test_a_cloud_with_nothing_in_it(cloud):
    assert read(cloud.snapshot(), thresholds={"instance_cpu_usage": 25}).tone == "caution"


@pytest.mark.parametrize("threshold", ["high", None, True, -5, 1e308, [25]])
def test_a_threshold_that_makes_no_sense_is_not_drawn(threshold):
    assert "Hosts over" not in read(HOT, replace(PLAN, parameters={"threshold": threshold})).text


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items())
def test_names_stay_text(name, shown):
    cloud, plain = oddly_named_cloud(name).snapshot(), oddly_named_cloud("x").snapshot()
    html = report_page(cloud, make_plan(cloud)).html
    page = Reader(html)
    assert sorted(page.tags) == sorted(read(plain, make_plan(plain)).tags)
    assert page.row("0")[1:4] == [f"{shown} ", f"{shown}a", f"{shown}b"]
    assert page.row(f"{shown}g")[1] == "aggregate"
    assert ("hot", f"{shown}a: 37.5%") in page.marks
    assert not set(html) & set("\x00\x1b\u202e\u200f")
    assert not [each for each in page.attributes if each == "style" or each.startswith("on")]


def test_rows_that_do_not_fit_are_said_to_be_left_out():
    rng = random.Random(1)
    rows = [(str(uuid.UUID(int=rng.getrandbits(128))),) for _ in range(1000)]
    html = listing("ids", [Column("Id")], rows, shown=10, packed_bytes=5000)
    assert len(html) < 7000
    assert "do not fit in this page" in html
    assert "Search covers them all" in listing("ids", [Column("Id")], rows, shown=10)
