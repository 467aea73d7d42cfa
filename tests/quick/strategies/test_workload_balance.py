"""Hosts have 16 cores and 64 GiB, and loads are busy cores, unless a test says otherwise."""

import uuid

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError, MetricsError, Scope, make_plan
from trimtab.search.exact.column_generation import ColumnGeneration


def plan_for(cloud, threshold=80, scope=None, **parameters):
    return make_plan(
        cloud.snapshot(), parameters={"threshold": threshold, **parameters}, scope=scope
    )


def moves(plan):
    return [(move.instance, move.destination) for move in plan.moves]


def after(plan):
    return {load.host: load.after for load in plan.loads}


def hot_pair(*hosts, **fields):
    """A is at 87.5%, and only g can leave."""
    cloud = Cloud("A", *hosts).guest("fixed", "A", 10, locked=True)
    return cloud.guest("g", "A", 4, **fields)


def test_a_cool_cloud_has_nothing_to_do():
    plan = plan_for(Cloud("A", "B").guest("g", "A", 4))
    assert (plan.outcome, plan.moves, plan.unresolved) == ("nothing_to_do", [], [])


def test_a_reason_tells_the_moves_own_share_from_that_of_the_whole_plan():
    cloud = Cloud("A", "B").guest("fixed", "A", 12, locked=True)
    plan = plan_for(cloud.guest("g", "A", 2).guest("h", "A", 2))
    assert [move.reason for move in plan.moves] == 2 * [
        "Takes 12.5 points off A. "
        "The whole plan takes A from 100.0% to 75.0%, and leaves B at 25.0%."
    ]


def test_a_host_exactly_at_the_threshold_is_not_hot_and_may_be_filled_to_it():
    cloud = hot_pair("B").guest("resident", "B", 8.8)
    assert after(plan_for(cloud)) == {"A": 62.5, "B": 80.0}
    assert plan_for(cloud, 87.5).outcome == "nothing_to_do"


def kept_for_another_project(status):
    cloud = Cloud("A", "B").host("C", status=status).aggregate("q-only", "B", filter_tenant_id="Q")
    return cloud.guest("g8", "A", 8, project_id="P").guest("g6", "A", 6, project_id="P")


def test_a_host_kept_for_another_project_is_passed_over():
    plan = plan_for(kept_for_another_project("enabled").guest("other", "C", 4))
    assert [move.destination for move in plan.moves] == ["C"]


def test_the_reason_names_the_aggregate_that_is_in_the_way():
    plan = plan_for(kept_for_another_project("disabled"))
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert "q-only" in plan.unresolved[0].reason


def test_someone_elses_migration_keeps_a_partner_away_from_both_its_hosts():
    cloud = hot_pair("B", "C").guest("partner", "B", 1).group("anti-affinity", "g", "partner")
    assert plan_for(cloud.migration("partner", "B", "C")).moves == []


def test_a_migration_in_flight_takes_room_and_relieves_its_source():
    cloud = hot_pair("B", "C").guest("big", "B", 14).migration("big", "B", "C")
    assert plan_for(cloud).moves == []
    assert plan_for(hot_pair("B").migration("g", "A", "B")).outcome == "nothing_to_do"


def test_leaked_allocations_take_room():
    cloud = hot_pair().host("B", allocated={"MEMORY_MB": 63 * 1024})
    assert "MEMORY_MB" in plan_for(cloud).unresolved[0].reason


def test_each_move_is_checked_against_the_moves_before_it():
    cloud = Cloud("A", "B", "C").group("anti-affinity", "gA", "gB")
    for host in "AB":
        cloud.guest(f"fixed{host}", host, 10, locked=True).guest(f"g{host}", host, 4)
    plan = plan_for(cloud)
    assert (plan.outcome, len(plan.moves)) == ("partial", 1)
    assert "anti-affinity group" in plan.unresolved[0].reason


def test_room_is_counted_by_allocation_not_by_use():
    def cloud(ratio):
        made = hot_pair(gib=48, used_gib=4).host("B", ram_allocation_ratio=ratio)
        return made.guest("resident", "B", 0, gib=48, used_gib=4, locked=True)

    assert plan_for(cloud(1.0)).moves == []
    assert moves(plan_for(cloud(1.5))) == [("g", "B")]


def two_zones():
    cloud = Cloud("A", "B", "C", "D").zone("east", "A", "B").zone("west", "C", "D")
    for host in "AC":
        cloud.guest(f"fixed{host}", host, 10, locked=True)
        cloud.guest(f"g{host}", host, 4, project_id=host, metadata={"tier": host})
    return cloud


@pytest.mark.parametrize(
    "scope",
    [
        Scope(zones=("east",)),
        Scope(aggregates=("east",)),
        Scope(aggregates=(1,)),
        Scope(exclude_aggregates=("west",)),
        Scope(exclude_hosts=("C",)),
        Scope(exclude_instances=("gC",)),
        Scope(exclude_projects=("C",)),
        Scope(zones=("*",), exclude_metadata=(("tier", "C"),)),
    ],
    ids=repr,
)
def test_a_scope_keeps_the_plan_inside_it(scope):
    assert moves(plan_for(two_zones(), scope=scope)) == [("gA", "B")]


@pytest.mark.parametrize(
    "scope",
    [
        Scope(zones=("north",)),
        Scope(aggregates=("north",)),
        Scope(exclude_hosts=("Z",)),
        Scope(exclude_instances=("nobody",)),
        Scope(exclude_projects=("prod",)),
        Scope(zones=("east",), exclude_hosts=("A", "B")),
    ],
    ids=repr,
)
def test_a_scope_that_matches_nothing_is_an_error(scope):
    with pytest.raises(InputError, match=r"^scope: "):
        plan_for(two_zones(), scope=scope)


def test_an_excluded_id_matches_however_it_is_spelt():
    ident = uuid.UUID(int=0xABCDEF << 90)
    cloud = hot_pair("B", id=str(ident), project_id=ident.hex)
    assert plan_for(cloud).moves
    assert not plan_for(cloud, scope=Scope(exclude_instances=(ident.hex.upper(),))).moves
    assert not plan_for(cloud, scope=Scope(exclude_projects=(str(ident).upper(),))).moves


def test_many_small_guests_are_not_overshot_and_a_second_audit_plans_nothing():
    cloud = Cloud("A", "B")
    for number in range(28):
        cloud.guest(f"g{number}", "A", 0.5)
    plan = plan_for(cloud)
    assert (len(plan.moves), after(plan)["A"] > after(plan)["B"]) == (3, True)
    for guest in cloud.data["instances"]:
        guest["host"] = dict(moves(plan)).get(guest["id"], guest["host"])
    assert plan_for(cloud).outcome == "nothing_to_do"


@pytest.mark.parametrize(
    "fields",
    [
        {"locked": True},
        {"metadata": {"optimize": "False"}},
        {"task_state": "migrating"},
        {"state": "rescued"},
        {"state": "error"},
        {"last_moved_at": "2026-01-05T09:30:00"},
        {"specs": {"hw:mem_page_size": "large"}},
    ],
    ids=str,
)
def test_a_guest_that_may_not_move_stays(fields):
    plan = plan_for(hot_pair("B", **fields))
    assert (plan.outcome, plan.moves) == ("blocked", [])
    assert "g (25.0% of the host's CPU): it" in plan.unresolved[0].reason


def test_a_paused_guest_moves_live():
    assert plan_for(hot_pair("B", state="paused")).moves[0].migration_type == "live"


def test_an_unverifiable_guest_is_listed_and_moves_once_the_operator_opts_in():
    cloud = hot_pair("B", specs={"hw:numa_nodes": "2"})
    assert plan_for(cloud).unverified == ["g"]
    plan = plan_for(cloud, allow_unverified=True)
    assert (moves(plan), plan.rules.allow_unverified) == ([("g", "B")], True)


def test_recent_failures_keep_the_guest_and_the_pair_of_hosts_out():
    failed = {"status": "error", "at": "2026-01-05T09:00:00Z"}
    cloud = hot_pair("B", "C").guest("warm", "C", 2)
    assert moves(plan_for(cloud.migration("gone", "A", "B", **failed))) == [("g", "C")]
    assert plan_for(cloud.migration("g", "A", None, **failed)).moves == []
    assert moves(plan_for(cloud, failure_cooldown=600)) == [("g", "B")]


@pytest.mark.parametrize(
    ("switch", "cloud"),
    [
        ("cross_zones", hot_pair("B").zone("east", "A").zone("west", "B")),
        ("enter_special_pools", hot_pair().host("B", inventories={"VGPU": {"total": 4}})),
        (
            "allow_newer_hypervisor",
            hot_pair().host("B", capabilities={"hypervisor_version": 9000000}),
        ),
        (
            "ignore_hints",
            hot_pair("B").guest(
                "shy", "B", 0, locked=True, scheduler_hints={"different_host": "g"}
            ),
        ),
    ],
)
def test_each_manner_holds_until_its_parameter_turns_it_off(switch, cloud):
    assert f"{switch}=true" in plan_for(cloud).unresolved[0].reason
    assert moves(plan_for(cloud, **{switch: True})) == [("g", "B")]


def test_a_pinned_guest_stays_in_its_zone_even_with_cross_zones():
    cloud = hot_pair("B", pinned_availability_zone="east").zone("east", "A").zone("west", "B")
    assert plan_for(cloud, cross_zones=True).moves == []


def test_a_soft_group_is_harmed_only_when_nothing_else_is_as_good():
    def cloud(*more):
        made = hot_pair("B", *more).guest("mate", "B", 0).group("soft-anti-affinity", "g", "mate")
        return made.guest("warm", more[0], 6) if more else made

    assert moves(plan_for(cloud("C"))) == [("g", "C")]
    assert moves(plan_for(cloud("C"), ignore_soft_groups=True)) == [("g", "B")]
    assert plan_for(cloud("C")).warnings == []
    assert moves(harmful := plan_for(cloud())) == [("g", "B")]
    assert "puts together members of 1 soft-anti-affinity group" in harmful.warnings[0]


def test_another_guest_goes_in_place_of_one_with_soft_affinity():
    cloud = Cloud("A", "B").guest("mate", "A", 5, locked=True).group("soft-affinity", "g", "mate")
    cloud.guest("g", "A", 6).guest("free", "A", 3)
    assert moves(plan_for(cloud)) == [("free", "B")]


def test_hosts_of_mixed_sizes_are_compared_in_percent():
    cloud = Cloud("small").host("large", vcpus=128).guest("base", "large", 40)
    for number in range(4):
        cloud.guest(f"g{number}", "small", 3.8)
    assert [move.destination for move in plan_for(cloud, 60).moves] == ["large"] * 2


def test_one_awkward_guest_does_not_block_the_rest():
    cloud = Cloud("A").host("B", gib=16).guest("awkward", "A", 4, gib=32)
    plan = plan_for(cloud.guest("g1", "A", 3.5).guest("g2", "A", 3.5), 60)
    assert plan.outcome == "solved"
    assert "awkward" not in dict(moves(plan))


def test_when_every_host_is_hot_the_plan_names_a_threshold_that_helps():
    cloud = Cloud("A", "B")
    for number in range(4):
        cloud.guest(f"a{number}", "A", 3.96).guest(f"b{number}", "B", 2.44)
    plan = plan_for(cloud, 60)
    assert (plan.outcome, plan.moves, len(plan.unresolved)) == ("blocked", [], 2)
    advised = float(plan.summary.split("threshold=")[1].split(",")[0])
    assert plan_for(cloud, advised).outcome == "solved"


def test_one_plan_relieves_every_host():
    cloud = Cloud()
    for number in range(20):
        cloud.host(f"hot{number}").host(f"idle{number}")
        cloud.guest(f"a{number}", f"hot{number}", 7).guest(f"b{number}", f"hot{number}", 7)
    plan = plan_for(cloud)
    assert (plan.outcome, len(plan.moves), len(plan.steps())) == ("solved", 20, 1)


def test_relieving_ram_does_not_overload_cpu():
    cloud = Cloud("A", "B").guest("busy", "B", 14.4, locked=True)
    cloud.guest("fixed", "A", 0, gib=32, used_gib=30, locked=True)
    cloud.guest("g", "A", 4, gib=16, used_gib=16)
    plan = plan_for(cloud, 60, metrics="instance_ram_usage")
    assert (plan.moves, "other_threshold" in plan.unresolved[0].reason) == ([], True)
    assert plan_for(cloud, 60, metrics="instance_ram_usage", other_threshold=None).moves


def test_an_unmeasured_guest_is_never_picked_and_is_idle_on_a_source():
    plan = plan_for(hot_pair("B").guest("dark", "A", None, vcpus=8))
    assert (moves(plan), after(plan)["A"]) == ([("g", "B")], 62.5)
    assert any("dark" in warning for warning in plan.warnings)


@pytest.mark.parametrize("usage", [{}, {"cpu_percent": 4000}], ids=str)
def test_an_unknown_or_impossible_reading_is_fully_busy_on_a_destination(usage):
    plan = plan_for(hot_pair("B").guest("dark", "B", None, vcpus=12, usage=usage))
    assert [each.host for each in plan.unresolved] == ["A"]
    assert any(warning.startswith("Impossible") for warning in plan.warnings) == bool(usage)


def test_a_stopped_guest_needs_no_sample_to_be_idle():
    assert plan_for(hot_pair("B").guest("off", "B", None, vcpus=12, state="stopped")).moves


def test_no_samples_at_all_is_an_error_and_allocation_can_stand_in():
    cloud = Cloud("A", "B").guest("off", "B", 0, state="stopped")
    for number in range(4):
        cloud.guest(f"g{number}", "A", None, vcpus=12, gib=12)
    with pytest.raises(MetricsError, match="allocated_vcpus"):
        plan_for(cloud)
    for metric in ("allocated_vcpus", "allocated_ram"):
        assert len(plan_for(cloud, 60, metrics=metric).moves) == 1


def test_small_moves_are_made_only_if_they_clear_the_host():
    def cloud(fixed):
        made = Cloud("A", "B").guest("fixed", "A", fixed, locked=True)
        return made.guest("tiny1", "A", 0.1).guest("tiny2", "A", 0.1)

    assert len(plan_for(cloud(12.75)).moves) == 2
    assert plan_for(cloud(14)).moves == []
    assert len(plan_for(cloud(14), min_gain=0.5).moves) == 2


def test_a_cap_keeps_the_most_useful_moves():
    cloud = Cloud("A", "B", "C", "D").guest("a1", "A", 7).guest("a2", "A", 6)
    cloud.guest("b1", "B", 8).guest("b2", "B", 8)
    plan = plan_for(cloud, max_migrations=1)
    assert ([move.source for move in plan.moves], plan.outcome) == (["B"], "partial")
    assert "max_migrations" in plan.unresolved[0].reason
    assert plan_for(cloud, max_migrations=2).outcome == "solved"


def test_ties_go_to_the_coolest_destination_a_source_near_the_mean_and_less_ram():
    cloud = Cloud("A", "B", "C").guest("b", "B", 3).guest("c", "C", 1)
    cloud.guest("fixed", "A", 2, locked=True).guest("little", "A", 1.5)
    cloud.guest("heavy", "A", 5, gib=32).guest("light", "A", 5, gib=4)
    assert moves(plan_for(cloud)) == [("light", "C")]


def test_a_guest_that_would_leave_its_destination_the_hotter_host_is_not_preferred():
    cloud = Cloud("A", "B").guest("big", "A", 10).guest("small", "A", 3).guest("tiny", "A", 1)
    assert moves(plan_for(cloud)) == [("small", "B")]


def test_a_cool_cloud_with_unmeasured_guests_is_not_simply_called_balanced():
    plan = plan_for(Cloud("A").guest("g", "A", 1).guest("dark", "A", None))
    assert "known to be" in plan.summary


def test_a_snapshot_that_names_no_filters_says_so_where_that_matters():
    cloud = hot_pair("B").aggregate("q-only", "B", filter_tenant_id="Q")
    assert plan_for(cloud).warnings == []
    del cloud.data["scheduler"]
    assert "names no filters" in plan_for(cloud).warnings[0]


def test_room_is_made_by_moving_another_guest_first():
    cloud = Cloud("A", "B", "C").guest("fixed", "A", 8, locked=True).guest("big", "A", 8)
    cloud.guest("b", "B", 4, locked=True).guest("small", "B", 2).guest("c", "C", 9, locked=True)
    cloud.data["instances"][0]["usage"]["cpu_percent"] = 150  # A stays too full for a swap.
    plan = plan_for(cloud)
    assert moves(plan) == [("small", "C"), ("big", "B")]
    assert plan.moves[1].parents == (plan.moves[0].id,)
    assert "Makes room" in plan.moves[0].reason


@pytest.mark.parametrize(("gib", "expected"), [(8, 2), (40, 0)])
def test_a_swap_is_made_only_if_one_half_can_go_first(gib, expected):
    cloud = Cloud("A", "B").guest("a", "A", 8, locked=True).guest("b", "B", 6, locked=True)
    plan = plan_for(cloud.guest("big", "A", 6, gib=gib).guest("small", "B", 3, gib=gib))
    assert (len(plan.moves), len(plan.steps())) == (expected, expected)


def test_moves_run_side_by_side_within_the_limits():
    cloud = Cloud().host("big", vcpus=256, gib=512).group("soft-affinity", "g0", "g1")
    for number in range(5):
        cloud.host(f"h{number}").guest(f"f{number}", f"h{number}", 12, locked=True)
        cloud.guest(f"g{number}", f"h{number}", 4)
    assert sorted(map(len, plan_for(cloud).steps())) == [1, 2, 2]
    assert sorted(map(len, plan_for(cloud, max_arriving=9).steps())) == [1, 4]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"threshold": "-5"}, "from 1 to 100"),
        ({"threshold": "0.6"}, "Did you mean 60"),
        ({"threshold": "NaN"}, "finite"),
        ({"threshold": "hot"}, "expected a number"),
        ({"threshold": True}, "expected a number"),
        ({"treshold": "30"}, "Did you mean 'threshold'"),
        ({"metrics": "instance_cpu_usge"}, "Did you mean 'instance_cpu_usage'"),
        ({"max_migrations": "0"}, "max_migrations"),
        ({"max_migrations": "1.5"}, "whole number"),
        ({"cross_zones": "maybe"}, "true or false"),
        ({"period": "0"}, "period"),
    ],
    ids=str,
)
def test_a_bad_parameter_is_named(given, message):
    with pytest.raises(InputError, match=message):
        make_plan(Cloud("A").snapshot(), parameters=given)


def test_clouds_with_no_hosts_no_guests_or_no_shared_cpus_plan_nothing():
    for cloud in (Cloud(), Cloud("A"), Cloud("A").host("pinned", vcpus=0).guest("g", "pinned", 2)):
        assert plan_for(cloud).outcome == "nothing_to_do"


@pytest.mark.parametrize(("elsewhere", "is_priced"), [(8, True), (40, False)])
def test_room_is_not_priced_for_one_full_corner_of_a_large_cloud(monkeypatch, elsewhere, is_priced):
    """It would be at every audit of a replay, which then takes a hundred times as long."""
    others = [f"h{number}" for number in range(elsewhere)]
    cloud = Cloud("A", "B", *others).zone("corner", "A", "B").zone("rest", *others)
    for host in ("A", "B", *others):
        for number in range(8):
            cloud.guest(f"{host}-{number}", host, cores={"A": 1.5, "B": 1}.get(host, 0.1))
    runs, run = [], ColumnGeneration.run
    monkeypatch.setattr(ColumnGeneration, "run", lambda self: runs.append(self) or run(self))
    plan = plan_for(cloud, 50)
    assert ([each.host for each in plan.unresolved], plan.moves) == (["A"], [])
    assert bool(runs) == is_priced
