"""A plan's check takes account of its actions."""

import msgspec
import pytest

from tests.support.applying import action, move, plan_of
from tests.support.clouds import Cloud
from trimtab.model.plan import Plan
from trimtab.planner.effects import snapshot_after
from trimtab.queries.check import check_cloud, check_plan


def service(host, state, id="act", parents=()):
    return action("change_nova_service_state", id, parents, resource_name=host, state=state)


def stop(parents=()):
    return action("stop", "act", parents, resource_id="g")


def to(host, *parents, **fields):
    return move("g", "A", host, id="move", parents=parents, **fields)


CASES = {
    "enabled first": ([service("off", "enabled"), to("off", "act")], None),
    "enabled further back": (
        [service("off", "enabled"), action("nop", "nop", ["act"]), to("off", "nop")],
        None,
    ),
    "enabled meanwhile": ([service("off", "enabled"), to("off")], "disabled"),
    "enabled and disabled again": (
        [service("off", "disabled", "b", ["act"]), service("off", "enabled"), to("off", "b")],
        "disabled",
    ),
    "disabled first": ([service("B", "disabled"), to("B", "act")], "disabled"),
    "disabled meanwhile": ([service("B", "disabled"), to("B")], "disabled"),
    "disabled afterwards": ([service("B", "disabled", parents=["move"]), to("B")], None),
    "stopped, then live": ([stop(), to("B", "act")], "migration_type"),
    "stopped, then cold": ([stop(), to("B", "act", migration_type="cold")], None),
    "stopped afterwards": ([stop(["move"]), to("B")], None),
    "a circle": ([service("B", "disabled", parents=["act"]), to("B", "act")], "disabled"),
}


def snapshot():
    off = {"status": "disabled", "traits": ["COMPUTE_STATUS_DISABLED"]}
    return Cloud(*"AB").host("off", **off).guest("g", "A").snapshot()


@pytest.mark.parametrize(("entries", "rule"), CASES.values(), ids=CASES)
def test_a_move_is_judged_after_the_actions_that_may_come_before_it(entries, rule):
    found = check_plan(snapshot(), plan_of(*entries))
    assert [each.refusals[0].rule for each in found] == [rule] * bool(rule)


def test_moves_that_name_no_parents_follow_the_actions():
    plan = {"moves": [move("g", "A", "off")], "actions": [service("off", "enabled")]}
    assert not check_plan(snapshot(), msgspec.convert(plan, Plan))


def test_a_guest_takes_its_allocation_along_and_a_leak_stays():
    cloud = Cloud("B").host("A", allocated={"VCPU": 3, "MEMORY_MB": 2048}).guest("g", "A")
    after = snapshot_after(cloud.snapshot(), plan_of(to("B")))
    assert check_cloud(after).leaks == [("A", {"VCPU": 2})]
