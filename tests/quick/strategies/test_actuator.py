"""The actuator and the dummy, whose plans are the operator's own lists."""

import pytest

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.errors import InputError


def wish(kind, resource=None, **inputs):
    return {"action_type": kind, "resource_id": resource, "input_parameters": inputs}


def migrate(guest, source, destination=None, kind="live"):
    places = {"source_node": source, "destination_node": destination}
    return wish("migrate", guest, migration_type=kind, **places)


def service(host, state):
    return wish("change_nova_service_state", host, state=state)


def act(cloud, *actions):
    return make_plan(cloud.snapshot(), "actuator", {"actions": actions})


def test_each_action_sees_those_before_it_and_the_applier_runs_them_in_order():
    cloud = Cloud("A").host("B", status="disabled").guest("g", "A").guest("h", "A")
    plan = act(
        cloud,
        service("B", "enabled"),
        migrate("g", "A", "B"),
        wish("stop", "h"),
        migrate("h", "A", kind="cold"),
        service("B", "disabled"),
    )
    bench = Bench(cloud)
    assert (plan.outcome, [move.destination for move in plan.moves]) == ("solved", ["B", "B"])
    assert list(bench.apply(plan, allow_old=True).values()) == ["done"] * 5
    asked = [name for _, name, _ in bench.calls if name in ("set_service", "migrate", "stop")]
    assert asked == ["set_service", "migrate", "stop", "migrate", "set_service"]


@pytest.mark.parametrize(
    ("actions", "reason"),
    [
        ([migrate("g", "A", "B")], "ServerGroupAntiAffinityFilter"),
        ([migrate("g", "B", "C")], "it is on A, not on B"),
        ([migrate("locked", "A", "C")], "it is locked"),
        ([wish("stop", "locked")], "it is locked"),
        ([service("C", "disabled"), migrate("g", "A", "C")], "the host is disabled"),
        ([service("C", "disabled"), migrate("g", "A")], "no host will take it"),
        ([wish("stop", "g"), migrate("g", "A", "C")], "it is stopped, so it cannot move live"),
    ],
)
def test_what_breaks_a_rule_is_left_out_and_explained(actions, reason):
    cloud = Cloud(*"ABC").guest("g", "A").guest("mate", "B").guest("locked", "A", locked=True)
    plan = act(cloud.group("anti-affinity", "g", "mate"), *actions)
    assert (plan.moves, len(plan.actions)) == ([], len(actions) - 1)
    assert reason in plan.unresolved[0].reason


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (wish("resize", "g", flavor="x"), r"actions\[0\]: the action resize is not supported"),
        (wish("migrat", "g"), "Did you mean 'migrate'"),
        (wish("migrate", "g"), "missing required field `source_node`"),
        (wish("sleep", duration=-1), r"actions\[0\].input_parameters"),
        (migrate("nobody", "A", "B"), r"actions\[0\]: there is no instance 'nobody'"),
        (migrate("g", "A", "Z"), "there is no host 'Z'"),
    ],
)
def test_bad_actions_are_refused(action, message):
    with pytest.raises(InputError, match=message):
        act(Cloud(*"AB").guest("g", "A"), action)


def test_the_dummy_plans_two_messages_and_a_sleep():
    plan = make_plan(Cloud("A").snapshot(), "dummy", {"para1": "2", "para2": "hi"})
    assert [(each.action_type, each.input_parameters) for each in plan.actions] == [
        ("nop", {"message": "hello World"}),
        ("nop", {"message": "hi"}),
        ("sleep", {"duration": 2.0}),
    ]
    assert list(Bench(Cloud("A")).apply(plan, allow_old=True).values()) == ["done"] * 3
    with pytest.raises(InputError, match="para1"):
        make_plan(Cloud("A").snapshot(), "dummy", {"para1": 11})


def test_a_stop_needs_no_input_parameters():
    plan = act(Cloud("A").guest("g", "A"), {"action_type": "stop", "resource_id": "g"})
    assert [action.input_parameters for action in plan.actions] == [{"resource_id": "g"}]
    with pytest.raises(InputError, match=r"actions\[0\].*resource_id"):
        act(Cloud("A"), {"action_type": "stop"})
