"""The work of mending a server group follows its size. Work is function calls, never time."""

import cProfile

import pytest

from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.filters import movability

SIZE = 120


def stacked(policy, members, on_each, spare_hosts, gib):
    cloud, names = Cloud(), [f"g{number}" for number in range(members)]
    for number in range(members // on_each + spare_hosts):
        cloud.host(f"h{number}", vcpus=gib, gib=gib, disk_gb=100 * gib)
    for number, name in enumerate(names):
        cloud.guest(name, f"h{number // on_each}")
    return cloud.group(policy, *names).snapshot()


def planned(snapshot, suggest):
    """The plan, and how many calls it took."""
    with cProfile.Profile() as profile:
        plan = make_plan(snapshot, "policy_repair", suggest=suggest)
    return plan, sum(entry.callcount for entry in profile.getstats())


@pytest.mark.parametrize("policy", ["affinity", "anti-affinity"])
def test_explaining_a_group_past_the_limit_takes_work_in_proportion(policy, monkeypatch):
    monkeypatch.setattr(movability, "GROUP_MEMBERS", SIZE - 1)
    (_, small), (plan, large) = (
        planned(stacked(policy, members, 4, 2, 64), suggest=True) for members in (SIZE, 4 * SIZE)
    )
    assert (plan.moves, len(plan.unresolved)) == ([], 4 * SIZE)
    assert large < 4.5 * small


@pytest.mark.parametrize(
    ("policy", "spare_hosts", "moves", "unresolved"),
    [
        pytest.param("affinity", 0, 0, 3 * SIZE, id="no host holds them all"),
        pytest.param("anti-affinity", 2, 2, 3 * SIZE - 2, id="too few hosts to part them"),
        pytest.param("soft-anti-affinity", 0, 0, 0, id="a wish that cannot be kept"),
    ],
)
def test_giving_up_on_a_group_takes_work_in_proportion(policy, spare_hosts, moves, unresolved):
    (_, small), (plan, large) = (
        planned(stacked(policy, members, 12, spare_hosts, 64), suggest=False)
        for members in (SIZE, 3 * SIZE)
    )
    assert (len(plan.moves), len(plan.unresolved)) == (moves, unresolved)
    assert large < 4 * small


def test_a_host_full_of_members_is_not_judged_anew_for_each_that_might_leave():
    (_, small), (plan, large) = (
        planned(stacked("anti-affinity", members, members, members, 256), suggest=False)
        for members in (20, 60)
    )
    assert (len(plan.moves), plan.unresolved) == (59, [])
    assert large < 9 * small  # Each move still ranks the members that are left.
