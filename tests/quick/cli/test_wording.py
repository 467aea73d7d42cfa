"""Whole messages, as an operator reads them."""

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError, make_plan
from trimtab.filters.base import Refusal
from trimtab.model.plan import Unresolved
from trimtab.report.page import Page
from trimtab.report.plan import write_unresolved


def shown(entries):
    write_unresolved(page := Page(500), entries)
    return str(page).splitlines()[1:]


def test_a_hot_host_lists_one_cause_on_each_line():
    cloud = Cloud(*"ABC").zone("east", "A", "B").zone("west", "C")
    cloud.guest("big", "A", 8).guest("held", "A", 4, locked=True)
    cloud.guest("other", "B", 4, locked=True)
    plan = make_plan(cloud.snapshot(), parameters={"threshold": 60})
    assert shown(plan.unresolved)[:3] == [
        "  - A stays at 75.0%.",
        "    - Cannot move big (50.0% of the host's CPU): the rules allow 1 other host, and the "
        "move would put that host over the threshold. C would stay under the threshold, but the "
        "host is in zone west, not east (cross_zones=true would allow it).",
        "    - Cannot move held (25.0% of the host's CPU): it is locked.",
    ]


def test_each_guests_next_step_has_its_own_line():
    entry = Unresolved(host="A", reason="A stays.", next_step="For a: Unlock it. For b: Stop it.")
    assert shown([entry])[1:] == [
        "    Next step: For a: Unlock it.",
        "    Next step: For b: Stop it.",
    ]


def test_a_reason_from_an_older_plan_is_shown_whole():
    reason = "A stays at 50.0%. Cannot move a (9.0 points): it is locked; nor 1 smaller guest."
    first, second = shown([Unresolved(host="A", reason=reason)])
    assert f"{first.removeprefix('  - ')} {second.removeprefix('    - ')}" == reason


@pytest.mark.parametrize(
    ("rule", "reason", "text"),
    [
        ("disabled", "the host is disabled", "the host is disabled"),
        ("disabled", "the host is disabled: new fan", "the host is disabled: new fan"),
        ("cell", "its cell is another", "its cell is another (cell)"),
    ],
)
def test_a_rule_is_named_once(rule, reason, text):
    assert str(Refusal(rule, reason)) == text


@pytest.mark.parametrize(
    ("strategy", "name", "value", "cause"),
    [
        ("basic", "minimize", "time", "expected one of data, moves, ram."),
        ("basic", "cooldown", "-1", "expected a whole number from 0 to 100000000"),
        ("basic", "seed", "x", "expected a whole number that is at least 0"),
        ("basic", "failover_domain", "", "expected text that is not empty"),
        ("basic", "parking", "2", "expected true or false"),
        (
            "workload_stabilization",
            "metrics",
            '["allocated_rom"]',
            "item 1: 'allocated_rom' is not allowed. Give one of allocated_ram, allocated_vcpus, "
            "instance_cpu_usage, instance_ram_usage. Did you mean 'allocated_ram'?",
        ),
        (
            "zone_migration",
            "compute_nodes",
            '[{"src_nod": "A"}]',
            "item 1: unknown field `src_nod`. Give one of src_node, dst_node. "
            "Did you mean 'src_node'?",
        ),
        ("zone_migration", "compute_nodes", "[{}]", "item 1: missing required field `src_node`"),
        ("zone_migration", "compute_nodes", "[1]", "item 1: expected an object"),
    ],
)
def test_a_bad_parameter_is_named_with_the_allowed_values(strategy, name, value, cause):
    with pytest.raises(InputError) as error:
        make_plan(Cloud("A").snapshot(), strategy, {name: value})
    assert str(error.value) == f"parameter {name}={value}: {cause}"
