"""Clouds with hosts that are freed or switched off, and plans that switch them."""

from tests.support.applying import action, plan_of
from tests.support.clouds import Cloud
from trimtab.model.power import FREED, SWITCHED_OFF

IS_FREED = {"status": "disabled", "disabled_reason": FREED}
IS_OFF = {"status": "disabled", "disabled_reason": SWITCHED_OFF, "state": "down"}


def quiet_cloud(freed=("f",), off=("z",)):
    """The hosts a and b have a small guest each."""
    cloud = Cloud("a", "b").guest("a1", "a", cores=1).guest("b1", "b", cores=1)
    for name in freed:
        cloud.host(name, **IS_FREED)
    for name in off:
        cloud.host(name, **IS_OFF)
    return cloud


def hot_cloud(off=("x", "y", "z"), guests=6):
    """The hosts a and b have guests that each use an eighth of a host."""
    cloud = Cloud("a", "b")
    for number in range(guests):
        cloud.guest(f"a{number}", "a", cores=2).guest(f"b{number}", "b", cores=2)
    for name in off:
        cloud.host(name, **IS_OFF)
    return cloud


def switching(state, *hosts):
    return plan_of(
        *(action("change_node_power_state", host, resource_id=host, state=state) for host in hosts)
    )


def changes(plan):
    return [(a.input_parameters["resource_id"], a.input_parameters["state"]) for a in plan.actions]
