import json

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.errors import InputError
from trimtab.formats import spelling
from trimtab.formats.files import read_plan, read_snapshot


@pytest.fixture
def saved(tmp_path):
    def save(tree, name="cloud.json"):
        (tmp_path / name).write_text(json.dumps(tree))
        return tmp_path / name

    return save


def test_a_near_miss_is_pointed_out_and_a_stranger_is_not(saved):
    cloud = Cloud("a").guest("g", "a", owner="me", metadata={"lockd": "x"})
    cloud.guest("h", "a", Locked=True, usage={"cpu_precent": 1}).data["agregates"] = []
    assert sorted(read_snapshot(saved(cloud.data)).warnings) == [
        "agregates is unknown, and ignored. Did you mean 'aggregates'?",
        "instances[1].Locked is unknown, and ignored. Did you mean 'locked'?",
        "instances[1].usage.cpu_precent is unknown, and ignored. Did you mean 'cpu_percent'?",
    ]


def test_a_large_file_is_checked_at_the_start_of_each_list(saved, monkeypatch):
    monkeypatch.setattr(spelling, "_CHECKED_WHOLE", 2000)
    monkeypatch.setattr(spelling, "_SAMPLE", 500)
    cloud = Cloud(*map(str, range(50)))
    for n in range(50):
        cloud.guest(f"g{n}", "0", lockd=True)
    assert read_snapshot(saved(cloud.data)).warnings == [
        "instances[0].lockd is unknown, and ignored. Did you mean 'locked'?"
    ]


def test_a_misspelt_required_field_is_named(saved):
    cloud = Cloud("a", "b")
    cloud.data["hosts"][1]["memoryMB"] = cloud.data["hosts"][1].pop("memory_mb")
    words = r"hosts\[1\]: missing .* `memory_mb`. Did you mean 'memory_mb' for 'memoryMB'"
    with pytest.raises(InputError, match=words):
        read_snapshot(saved(cloud.data))
    with pytest.raises(InputError, match="Did you mean 'moves' for 'move'"):
        read_plan(saved({"move": []}))


def test_checking_a_plan_points_out_its_near_misses(saved):
    plan = saved({"moves": [], "rules": {"limits": {"leavign": 2}}, "author": "me"}, "plan.json")
    result = trimtab("check", saved(Cloud("a").data), plan, "--format", "json")
    assert result.json()["warnings"] == [
        "rules.limits.leavign is unknown, and ignored. Did you mean 'leaving'?"
    ]


def test_a_name_with_a_control_character_is_shown_escaped(saved):
    assert read_snapshot(saved(Cloud("a").guest("g", "a", **{"locked\t": True}).data)).warnings == [
        r"'instances[0].locked\t' is unknown, and ignored. Did you mean 'locked'?"
    ]
