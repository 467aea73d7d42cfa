"""`trimtab top`, as a user types it."""

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab


@pytest.fixture
def file(tmp_path):
    cloud = Cloud("cool", "dark").host("hot", usage={"overhead_cpus": 2})
    busy = {"cpu_percent": 75, "cpu_percent_peak": 95, "cpu_steal_percent": 2, "ram_mb": 1024}
    cloud.guest("busy", "hot", vcpus=8, usage=busy, project_id="p1").guest("lost", "hot", None)
    cloud.guest("\x1b[31mred", "hot", usage={"cpu_percent": 80, "cpu_steal_percent": 30})
    cloud.guest("fat", "cool", 1, gib=32, used_gib=32).guest("unseen", "dark", None)
    return cloud.write(tmp_path / "cloud.json")


def names(file, *words):
    found = trimtab("top", file, *words, "--format", "json").json()["hosts"]
    return [each["name"] for each in found[0]["guests"] or found]


def test_hosts_and_guests_come_in_order_with_the_unknown_last(file):
    assert names(file) == ["hot", "cool", "dark"]
    assert names(file, "--by", "RAM") == ["cool", "hot", "dark"]
    assert names(file, "hot") == ["busy", "\x1b[31mred", "lost"]
    assert names(file, "hot", "--by", "steal") == ["\x1b[31mred", "busy", "lost"]


def test_a_hosts_load_is_its_own_use_and_its_guests(file):
    (host,) = trimtab("top", file, "hot", "--format", "json").json()["hosts"]
    cpu = [guest["use"]["instance_cpu_usage"] for guest in host["guests"]]
    assert host["use"]["instance_cpu_usage"] == {
        "percent": 55,
        "own_percent": 12.5,
        "unmeasured": 1,
    }
    assert [each["host_percent"] for each in cpu] == [37.5, 5, None]
    assert (host["steal_percent"], cpu[0]["mean"], cpu[0]["peak"]) == (30, 75, 95)


def test_the_text_has_each_figure_and_no_control_code(file):
    out = trimtab("top", file, "hot").out
    rows = [line.split() for line in out.splitlines()]
    assert ["hot", "3", "55.0%+", "1.6%+", "12.5%", "30.0%"] in rows
    assert ["busy", "37.5%", "75.0%", "95.0%", "2.0%", "flavor-busy"] in rows
    assert ["lost", "?", "?", "?", "?", "flavor-lost"] in rows
    assert ["project", "p1"] in rows and "\x1b" not in out


@pytest.mark.parametrize(
    ("words", "message"),
    [(["hoot"], "Did you mean 'hot'?"), (["--by", "disk"], "one of cpu, ram, steal")],
)
def test_a_wrong_word_is_named(file, words, message):
    done = trimtab("top", file, *words)
    assert (done.status, message in done.err) == (2, True)


def test_an_order_by_steal_is_not_claimed_without_a_reading(file):
    assert "Hosts, by steal" in trimtab("top", file, "--by", "steal").out
    out = " ".join(trimtab("top", file, "cool", "--by", "steal").out.split())
    assert "by steal" not in out and "No guest here has a reading of steal" in out
