"""Moves that Nova allows and trimtab avoids."""

import pytest

from tests.quick.filters.verdicts import chain, refused
from tests.support.clouds import Cloud
from trimtab.errors import InputError
from trimtab.filters.policies.defaults import POLICIES, soft_group_harm
from trimtab.model.plan import Move, Plan
from trimtab.planner.verify import rejections

GPU = {"inventories": {"VGPU": {"total": 4}}}


def refused_by(cloud, policy, host="b"):
    """The refusals of one policy, to a move that Nova and the other policies allow."""
    assert refused(cloud, host, manners=tuple(POLICIES.keys() - {policy})) == []
    return refused(cloud, host, manners=(policy,))


def test_an_unpinned_guest_stays_in_its_zone():
    cloud = Cloud("a", "b", "c", "d").guest("vm", "a").zone("east", "a", "c").zone("west", "b")
    assert refused_by(cloud, "stay_in_zone") == ["other_zone"]
    assert refused_by(cloud, "stay_in_zone", "d") == ["other_zone"]
    assert refused_by(cloud, "stay_in_zone", "c") == []


def test_a_pinned_guest_may_go_home():
    cloud = Cloud("a", "b").guest("vm", "a", pinned_availability_zone="west").zone("west", "b")
    assert refused_by(cloud, "stay_in_zone") == []


@pytest.mark.parametrize(("version", "expected"), [(8002000, []), (8002001, ["newer_hypervisor"])])
def test_no_newer_hypervisor(version, expected):
    cloud = Cloud("a").host("b", capabilities={"hypervisor_version": version}).guest("vm", "a")
    assert refused_by(cloud, "avoid_newer_hypervisors") == expected


@pytest.mark.parametrize(
    ("source", "destination", "specs", "allowed"),
    [
        ({}, GPU, {}, False),
        ({}, {"traits": ["CUSTOM_GPU_A100"]}, {}, False),
        ({}, {"inventories": {"CUSTOM_PCI_10DE_20B5": {"total": 1}}}, {}, False),
        ({}, {"inventories": {"VGPU": {"total": 0}}}, {}, True),
        ({}, GPU, {"resources:VGPU": "1"}, True),
        (GPU, GPU, {}, True),
        (GPU, {}, {}, True),
    ],
)
def test_gpu_hosts(source, destination, specs, allowed):
    cloud = Cloud().host("a", **source).host("b", **destination).guest("vm", "a", specs=specs)
    assert refused_by(cloud, "avoid_special_pools") == ([] if allowed else ["special_pool"])


@pytest.mark.parametrize(
    ("metadata", "asker"),
    [
        ({"disk": "ssd"}, {"specs": {"disk": "ssd"}}),
        ({"speed": "40"}, {"specs": {"aggregate_instance_extra_specs:speed": ">= 25"}}),
        ({"os_distro": "rhel, windows"}, {"properties": {"os_distro": "windows"}}),
        ({"trait:CUSTOM_A": "required"}, {"specs": {"trait:CUSTOM_A": "required"}}),
    ],
)
def test_a_pool_that_only_others_ask_for(metadata, asker):
    def cloud(**vm):
        hosts = Cloud("a").host("b", traits=["CUSTOM_A"])
        return hosts.aggregate("pool", "b", **metadata).guest("vm", "a", **vm)

    policy = "avoid_special_pools"
    assert refused_by(cloud(), policy) == []
    assert refused_by(cloud().guest("other", "b", **asker), policy) == ["special_pool"]
    assert refused_by(cloud(**asker).guest("other", "b", **asker), policy) == []
    already_in_one = cloud().guest("other", "b", **asker).aggregate("twin", "a", **metadata)
    assert refused_by(already_in_one, policy) == []


def hinted(hint, *names):
    return {"scheduler_hints": {hint: list(names)}}


def test_another_guests_different_host_hint():
    cloud = Cloud("a", "b", "c").guest("vm", "a")
    cloud.guest("shy", "b", **hinted("different_host", "vm"))
    assert refused_by(cloud, "keep_hints") == ["different_host_hint"]
    assert refused_by(cloud, "keep_hints", "c") == []


@pytest.mark.parametrize(("hint", "home"), [("different_host", "b"), ("same_host", "a")])
def test_its_own_hint_holds_where_nova_has_no_filter_for_it(hint, home):
    cloud = Cloud("a", "b", filters=[]).guest("vm", "a", **hinted(hint, "other"))
    assert refused_by(cloud.guest("other", home), "keep_hints") == [f"{hint}_hint"]


@pytest.mark.parametrize(
    ("follower_on", "names", "allowed"),
    [
        ("a", ["vm"], False),
        ("a", ["vm", "gone", "far"], False),
        ("a", ["vm", "near"], True),
        ("c", ["vm"], True),  # Broken already.
    ],
)
def test_another_guests_same_host_hint(follower_on, names, allowed):
    cloud = Cloud("a", "b", "c").guest("vm", "a").guest("near", "a").guest("far", "c")
    cloud.guest("follower", follower_on, **hinted("same_host", *names))
    assert refused_by(cloud, "keep_hints") == ([] if allowed else ["same_host_hint"])


@pytest.mark.parametrize("second_step", [0, 1])
def test_two_companions_cannot_both_leave(second_step):
    cloud = Cloud("a", "b").guest("one", "a").guest("two", "a")
    cloud.guest("follower", "a", **hinted("same_host", "one", "two"))
    plan = Plan(moves=[Move("one", "a", "b", step=0), Move("two", "a", "b", step=second_step)])
    [rejection] = rejections(chain(cloud, manners=("keep_hints",)), plan)
    assert (rejection.position, rejection.refusals[0].rule) == (1, "same_host_hint")


@pytest.mark.parametrize(
    ("policy", "harms"),
    [
        ("soft-anti-affinity", {"b": 1, "c": -1}),
        ("soft-affinity", {"b": -1, "c": 1}),
        ("anti-affinity", {"b": 0, "c": 0}),
    ],
)
def test_soft_group_harm(policy, harms):
    cloud = Cloud("a", "b", "c").guest("vm", "a").guest("x", "a").guest("y", "b").guest("z", "b")
    cluster = chain(cloud.group(policy, "vm", "x", "y", "z")).cluster
    request = cluster.request(cluster.instances["vm"])
    assert {name: soft_group_harm(request, cluster.host_named[name]) for name in harms} == harms


def test_an_unknown_policy():
    with pytest.raises(InputError, match="Did you mean 'keep_hints'"):
        chain(Cloud("a"), manners=("keep_hint",))
