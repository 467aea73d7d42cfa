"""Where new guests land. The lab's tests hold the same scheduler to Nova's."""

import ast
import sys
from pathlib import Path

import pytest

from tests.support.clouds import USUAL_FILTERS, Cloud
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.queries.explain import explain
from trimtab.queries.place import Wanted, place
from trimtab.report.explanation import explanation_json
from trimtab.report.page import Page
from trimtab.report.place import forecast_json, write_forecast
from trimtab.scheduler import for_nova


def offering(cloud, vcpus=2, gib=4, **specs):
    flavor = {"name": "new", "vcpus": vcpus, "ram_mb": gib * 1024, "disk_gb": 10}
    cloud.data["flavors"].append({**flavor, "extra_specs": specs})
    return cloud.snapshot()


def landings(snapshot, count=1, **wishes):
    forecast = place(snapshot, Wanted("new", count, **wishes))
    return {each.host: each.guests for each in forecast.landings}


def uneven(**scheduler):
    """`a` has the most RAM free, and `b` the most vCPUs."""
    cloud = Cloud("a", "b", "c", **scheduler).guest("x", "a", vcpus=16, gib=4)
    return cloud.guest("y", "b", vcpus=1, gib=32).guest("z", "c", vcpus=20, gib=40)


@pytest.mark.parametrize(
    ("cloud", "winner"),
    [
        (uneven(), "a"),  # 60/60 + 48/63 against 32/60 + 63/63.
        (uneven(cpu_weight_multiplier=3), "b"),
        (uneven(ram_weight_multiplier=-1, cpu_weight_multiplier=-1), "c"),
        (uneven(weight_classes=["nova.scheduler.weights.cpu.CPUWeigher"]), "b"),
        (uneven().aggregate("p", "c", ram_weight_multiplier="4"), "c"),
        (
            uneven()
            .aggregate("p", "c", ram_weight_multiplier="4")
            .aggregate("q", "c", ram_weight_multiplier="1"),
            "a",
        ),
        (uneven().aggregate("p", "c", ram_weight_multiplier="many"), "a"),
        (uneven().aggregate("p", "c", ram_weight_multiplier="nan"), "a"),
        (uneven(num_instances_weight_multiplier=5).guest("w", "c"), "c"),
        (uneven().guest("w", "a", state="building"), "b"),
        (Cloud("a").host("b", capabilities={"hypervisor_version": 9000000}), "b"),
        (uneven().host("d", capabilities={"stats": {"failed_builds": "1"}}), "a"),
    ],
)
def test_the_weighers_choose(cloud, winner):
    assert landings(offering(cloud)) == {winner: 1}


@pytest.mark.parametrize(
    ("policy", "winner"), [("soft-affinity", "b"), ("soft-anti-affinity", "a")]
)
def test_soft_groups_are_weighed(policy, winner):
    cloud = Cloud("a", "b").guest("x", "a", gib=8).guest("y", "b").group(policy, "y")
    assert landings(offering(cloud), hints={"group": ["group-1"]}) == {winner: 1}


def test_each_guest_changes_where_the_next_lands_and_a_tie_is_named():
    forecast = place(offering(Cloud("a", "b", "c")), Wanted("new", 7))
    assert [(each.host, each.guests) for each in forecast.landings] == [
        ("a", 3),
        ("b", 2),
        ("c", 2),
    ]
    assert (forecast.tied, forecast.runs_out) == (["a", "b", "c"], {})


def crowded(*filters):
    cloud = Cloud(filters=[*USUAL_FILTERS, *filters], max_instances_per_host=9)
    cloud.host("a", vcpus=2).host("b", gib=18).host("c").host("off", status="disabled")
    cloud.guest("x", "c").aggregate("tight", "c", ram_allocation_ratio="0.5")
    cloud.aggregate("loose", "b", ram_allocation_ratio="9")
    return cloud


@pytest.mark.parametrize(
    ("cloud", "hints", "expected", "runs_out"),
    [
        (crowded(), {}, {"a": 4, "b": 4, "c": 15}, {"capacity:MEMORY_MB": 2, "capacity:VCPU": 1}),
        (
            crowded("NumInstancesFilter"),
            {},
            {"a": 4, "b": 4, "c": 8},
            {"capacity:MEMORY_MB": 1, "capacity:VCPU": 1, "NumInstancesFilter": 1},
        ),
        (  # An aggregate's ratio tightens Placement's, and never loosens it.
            crowded("AggregateRamFilter"),
            {},
            {"a": 4, "b": 4, "c": 7},
            {"capacity:MEMORY_MB": 1, "capacity:VCPU": 1, "AggregateRamFilter": 1},
        ),
        (
            crowded().group("anti-affinity", "x", max_server_per_host=3),
            {"group": ["group-1"]},
            {"a": 3, "b": 3, "c": 2},
            {"ServerGroupAntiAffinityFilter": 3},
        ),
        (
            crowded().group("affinity"),
            {"group": ["group-1"]},
            {"c": 15},
            {"capacity:MEMORY_MB": 1, "ServerGroupAffinityFilter": 2},
        ),
    ],
)
def test_the_most_that_fit_is_what_booting_one_by_one_reaches(cloud, hints, expected, runs_out):
    snapshot = offering(cloud)
    for count in (None, 1000):
        forecast = place(snapshot, Wanted("new", count, hints=hints))
        assert {each.host: each.guests for each in forecast.landings} == expected
        assert forecast.runs_out == runs_out


def test_a_huge_host_is_counted_and_not_filled():
    assert landings(offering(Cloud().host("a", 2**20, 2**20, disk_gb=2**40)), None) == {"a": 2**18}


def test_a_named_zone_holds_and_an_unnamed_one_does_not():
    snapshot = offering(Cloud("a", "b").zone("east", "b"))
    assert landings(snapshot, 4, zone="east") == {"b": 4}
    forecast = place(snapshot, Wanted("new", 4, zone="nova"))
    assert len(forecast.landings) == 2 and "may use any zone" in forecast.warnings[0]


def branded(**scheduler):
    cloud = Cloud("a", "b", "c", filters=["AggregateHintFilter"], **scheduler)
    return cloud.aggregate("p", "a", "b", brand="Huawei, HP").aggregate("q", "b", "c", rack="7")


@pytest.mark.parametrize(
    ("keys", "hints", "hosts"),
    [
        (["brand"], {}, "abc"),
        (["brand"], {"brand": ["HP"]}, "ab"),
        (["brand"], {"brand": ["hp"]}, ""),
        (["brand"], {"brand": ["Sugon", "HP"]}, "ab"),
        (["brand"], {"brand": ["HP"], "rack": ["7"]}, "ab"),
        (["brand", "rack"], {"brand": ["HP"], "rack": ["7"]}, "b"),
    ],
)
def test_hints_match_metadata_for_the_configured_keys(keys, hints, hosts):
    assert set(landings(offering(branded(aggregate_hint_keys=keys)), 9, hints=hints)) == set(hosts)


def test_a_hint_still_holds_when_the_guest_moves():
    cloud = branded().guest("x", "a", scheduler_hints={"brand": "HP"})
    shown = str(explanation_json(explain(cloud.snapshot(), "x")))
    assert "its hint asks for brand=HP, and the host has no brand" in shown


def test_nova_conf_sets_the_keys_and_the_multipliers(tmp_path):
    conf = tmp_path / "nova.conf"
    conf.write_text("[filter_scheduler]\naggregate_hint_keys=a, b\nram_weight_multiplier=-1.5\n")
    settings = configured(Cloud("a").snapshot(), Settings(), conf, fresh=True).scheduler
    assert (settings.aggregate_hint_keys, settings.ram_weight_multiplier) == (("a", "b"), -1.5)


def test_the_filter_for_nova_imports_only_nova_and_the_standard_library():
    source = Path(for_nova.__file__).with_name("aggregate_hint_filter.py").read_text()
    nodes = list(ast.walk(ast.parse(source)))
    modules = [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    assert {name.split(".")[0] for name in modules} - sys.stdlib_module_names == {"nova"}


def test_the_report_says_which_filter_left_no_host():
    cloud = Cloud("a", "b").host("c", status="disabled").aggregate("p", "c", cpu="e7")
    forecast = place(offering(cloud, **{"aggregate_instance_extra_specs:cpu": "e7"}), Wanted("new"))
    write_forecast(page := Page(200), forecast)
    assert str(page).splitlines() == [
        "No valid host: no guest of flavor new fits.",
        "",
        "Rules that refuse hosts for the first guest (3 hosts in all)",
        "  - The rule disabled leaves 2 hosts. It refuses c: the host is disabled.",
        "  - The rule AggregateInstanceExtraSpecsFilter leaves 0 hosts. It refuses a: its flavor "
        "asks for cpu=e7, and the host has no cpu.",
    ]
    assert forecast_json(forecast)["placed"] == 0


@pytest.mark.parametrize(
    ("wanted", "message"),
    [
        (Wanted("neww"), "no flavor 'neww'. Did you mean 'new'"),
        (Wanted("new", zone="west"), "no zone 'west'. It has nova"),
        (Wanted("new", image="cirros"), "no image 'cirros'"),
        (Wanted("new", 0), "count must be from 1"),
        (Wanted("new", hints={"group": ["web"]}), "no server group 'web'"),
        (Wanted("new", hints={"same_host": ["db"]}), "no instance 'db'"),
        (Wanted("new", hints={"force_hosts": ["z"]}), "no host 'z'"),
    ],
)
def test_a_wrong_name_is_refused(wanted, message):
    with pytest.raises(InputError, match=message):
        place(offering(Cloud("a")), wanted)


def test_a_hint_that_nothing_reads_is_a_warning():
    forecast = place(offering(Cloud("a")), Wanted("new", hints={"brand": ["HP"]}))
    assert forecast.placed == 1 and "it needs AggregateHintFilter" in forecast.warnings[0]
