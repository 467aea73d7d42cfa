"""Parameters that name metrics, as people mistype them."""

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError, make_plan

NAMES = "one of allocated_ram, allocated_vcpus, instance_cpu_usage, instance_ram_usage"
CLOUD = Cloud("A", "B").guest("g", "A", 4).snapshot()


@pytest.mark.parametrize(
    ("strategy", "name", "value", "message"),
    [
        ("workload_balance", "thresholds", '{"cpu": 25}', NAMES),
        ("workload_balance", "thresholds", "25", """such as '{"allocated_ram": ...}'"""),
        ("workload_balance", "thresholds", "{allocated_ram: 5}", "expected a JSON object, such as"),
        ("workload_stabilization", "metrics", "allocated_cpu", "Did you mean 'allocated_vcpus'?"),
        ("workload_stabilization", "metrics", '["cpu"]', NAMES),
        (
            "workload_stabilization",
            "thresholds",
            '{"allocated_ram": 0.05}',
            "metrics=allocated_ram",
        ),
    ],
)
def test_the_error_says_what_to_type(strategy, name, value, message):
    with pytest.raises(InputError) as error:
        make_plan(CLOUD, strategy, {name: value})
    assert message in str(error.value)


def test_a_threshold_for_a_measured_metric_that_is_not_evened_out_gets_a_warning():
    plan = make_plan(CLOUD, "workload_stabilization", {"thresholds": {"instance_ram_usage": 0.05}})
    assert any("thresholds.instance_ram_usage has no effect" in each for each in plan.warnings)
