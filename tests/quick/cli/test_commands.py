"""demo, plan, explain, check and strategies, as a user types them."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.cli.main import app

COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]


def small_cloud(**options):
    cloud = Cloud("A", "B", "C", **options).zone("east", "A", "B").zone("west", "C")
    cloud.guest("fixed", "A", 3, locked=True).guest("web", "A", 3)
    return cloud.guest("db", "C", 0).group("anti-affinity", "web", "db")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    small_cloud().write(tmp_path / "cloud.json")


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example_and_fits_the_page(command):
    done = trimtab(command, "--help")
    assert (done.status, f"  trimtab {command}" in done.out.split("Example")[-1]) == (0, True)
    assert max(map(len, done.out.splitlines())) <= 80


def test_help_loads_no_heavy_library():
    code = "import sys, trimtab.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "msgspec", "openstack", "rich", "requests", "flask"} & set(loaded)


def test_the_demo_writes_a_cloud_that_gives_the_same_plan():
    plan = trimtab("demo", "-o", "demo.json", "--format", "json").json()
    assert len(plan["moves"]) >= 3
    assert trimtab("plan", "demo.json", "-o", "plan.json").status == 0
    assert json.loads(Path("plan.json").read_text())["moves"] == plan["moves"]
    assert trimtab("check", "demo.json", "plan.json").status == 0
    assert trimtab("check", "demo.json").status == 0


@pytest.mark.parametrize(("hosts", "seed"), [(8, 2), (40, 3), (96, 1)])
def test_the_noisy_demo_adds_steal_that_moves_relieve(hosts, seed):
    size = ("--hosts", hosts, "--seed", seed, "--format", "json")
    trimtab("demo", *size, "-o", "quiet.json")
    plan = trimtab("demo", *size, "--noisy", "-o", "noisy.json").json()
    assert (plan["strategy"], plan["outcome"]) == ("noisy_neighbor", "solved")
    assert trimtab("check", "noisy.json").status == 0
    top = trimtab("top", "noisy.json", "--by", "steal", "--format", "json").json()["hosts"]
    assert top[0]["steal_percent"] >= 20 and top[3]["steal_percent"] == 0
    quiet, noisy = (json.loads(Path(f"{n}.json").read_text()) for n in ("quiet", "noisy"))
    for guest in noisy["instances"]:
        del guest["usage"]["cpu_steal_percent"]
    assert noisy["instances"][: len(quiet["instances"])] == quiet["instances"]


def test_long_listings_are_cut_and_all_shows_them():
    short, whole = (trimtab("demo", "--hosts", 300, *flags).out for flags in ([], ["--all"]))
    assert "more (--all shows them)" in short
    assert "--all" not in whole
    assert whole.count("Takes ") > short.count("Takes ") == 12
    assert max(map(len, whole.splitlines()[:-1])) <= 80  # The last is a link, and stays whole.


def test_a_blocked_plan_is_still_a_plan():
    done = trimtab("plan", "cloud.json", "--exclude", "host=B")
    assert (done.status, done.out.startswith("Blocked: ")) == (0, True)


def test_explain_gives_each_host_a_verdict():
    found = trimtab("explain", "cloud.json", "web", "--format", "json").json()
    assert found["accepted"] == ["B"]
    assert found["rejected"] == {
        "A": ["destination_is_source"],
        "C": ["ServerGroupAntiAffinityFilter"],
    }
    assert [(stage["refuses"], stage["leaves"]) for stage in found["stages"]] == [(1, 1)]
    assert "holds db of anti-affinity" in trimtab("explain", "cloud.json", "web", "C").out
    assert "avoid it by default" in trimtab("explain", "cloud.json", "db", "B").out
    assert "it is locked" in trimtab("explain", "cloud.json", "fixed").out


def test_check_finds_illegal_moves_broken_rules_and_leaks():
    move = {"instance": "web", "source": "A", "destination": "C"}
    Path("plan.json").write_text(json.dumps({"moves": [move]}))
    done = trimtab("check", "cloud.json", "plan.json", "--format", "json")
    assert done.status == 1
    assert done.json()["rejections"][0]["reasons"] == ["ServerGroupAntiAffinityFilter"]
    cloud = small_cloud().group("affinity", "fixed", "far").guest("far", "B")
    cloud.host("D", allocated={"VCPU": 2}).write(Path("cloud.json"))
    done = trimtab("check", "cloud.json", "--format", "json")
    assert (done.status, done.json()["leaks"]) == (1, [{"host": "D", "amounts": {"VCPU": 2}}])
    assert all("group_split" in each["reasons"] for each in done.json()["violations"])
    assert done.json()["violating"] == 2


def test_a_name_stays_text():
    cloud = small_cloud()
    cloud.data["instances"][1]["name"] = "[bold]\x1b[2J\nweb"
    out = trimtab("plan", cloud.write(Path("cloud.json"))).out
    assert "[bold]\\x1b[2J\\nweb" in out
    assert "\x1b" not in out


def test_a_metrics_file_replaces_the_load_of_the_snapshot():
    rows = [f"2026-01-05T10:00:00Z,{name},1,100" for name in ("fixed", "web", "db")]
    Path("m.csv").write_text("\n".join(["timestamp,instance,cpu_percent,ram_mb", *rows]))
    plan = trimtab("plan", "cloud.json", "--metrics", "m.csv", "--format", "json").json()
    assert plan["outcome"] == "nothing_to_do"


def test_the_configuration_adds_filters_for_a_strategy():
    small_cloud().guest("other", "B", 0).write(Path("cloud.json"))
    filters = '{"workload_balance": "TypeAffinityFilter", "workload_balanse": "RamFilter"}'
    Path("t.conf").write_text(f"[DEFAULT]\nfilters = {filters}\n")
    plan = trimtab("plan", "cloud.json", "--config", "t.conf", "--format", "json").json()
    assert plan["rules"]["added_filters"] == ["TypeAffinityFilter"]
    assert "B" not in [move["destination"] for move in plan["moves"] if move["step"] == 0]
    assert any("workload_balanse" in warning for warning in plan["warnings"])


def test_an_unknown_filter_stops_the_plan_until_it_is_knowingly_ignored():
    small_cloud(filters=["SiteFilter"]).write(Path("cloud.json"))
    done = trimtab("plan", "cloud.json")
    assert (done.status, "ignored_filters = SiteFilter" in done.err) == (2, True)
    Path("t.conf").write_text("[DEFAULT]\nignored_filters = SiteFilter\n")
    assert "Not checked" in trimtab("plan", "cloud.json", "--config", "t.conf").out


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("plan", "no cloud is named"),
        ("plan missing.json", "missing.json: cannot be read"),
        ("plan cloud.json --os-cloud x", "not both"),
        ("plan cloud.json -p threshold", "expected NAME=VALUE"),
        ("plan cloud.json -p threshold=1 -p threshold=2", "given twice"),
        ("plan cloud.json -p threshold=nan", "threshold=nan"),
        ("plan cloud.json --strategy workload", "workload"),
        ("plan cloud.json --time-limit nan", "--time-limit"),
        ("plan cloud.json --zone eastt", "Did you mean 'east'"),
        ("plan cloud.json --exclude B", "expected host=NAME"),
        ("plan cloud.json -o cloud.json", "would be lost"),
        ("plan cloud.json -o nowhere/plan.json", "no folder nowhere"),
        ("snapshot --os-cloud x", "-o FILE"),
        ("explain cloud.json webb", "Did you mean 'web'"),
        ("explain cloud.json web Z", "no host 'Z'"),
        ("check cloud.json cloud.json", "moves"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(words, message):
    before = Path("cloud.json").read_bytes()
    done = trimtab(*words.split(), "--format", "json")
    assert (done.status, done.out, done.err.count("\n")) == (2, "", 1)
    assert message in done.err
    assert Path("cloud.json").read_bytes() == before


def test_no_samples_is_status_3():
    Cloud("A").guest("g", "A", None).write(Path("cloud.json"))
    assert trimtab("plan", "cloud.json").status == 3


@pytest.mark.parametrize(
    "text",
    [
        "- compute:\n    - availability_zones:\n        - name: west\n",
        "\ufeff- host_aggregates:\r\n    - id: 2\r\n",
        '[{"compute": [{"exclude": [{"compute_nodes": [{"name": "A"}]}]}]}]',
        "exclude:\n  compute_nodes: [{name: A}]\n  compute_nodes: [{name: C}]\n",
    ],
)
def test_a_scope_file_is_read_in_watchers_form(text):
    Path("scope.yaml").write_bytes(text.encode())
    assert trimtab("plan", "cloud.json", "--scope", "scope.yaml").out.startswith("Nothing to do")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("- availability_zone: [{name: west}]", "Did you mean 'availability_zones'"),
        ("- availability_zones: []", "matches nothing"),
        ("- availability_zones: [west]", "expected `- key: value`"),
        ("- exclude: [{instances: [{id: web}]}]", "expected uuid"),
        ("- compute: [\n", "line 2"),
    ],
)
def test_a_bad_scope_file_is_named(text, message):
    Path("scope.yaml").write_text(text)
    done = trimtab("plan", "cloud.json", "--scope", "scope.yaml")
    assert (done.status, "scope.yaml: " in done.err, message in done.err) == (2, True, True)


def test_strategies_lists_parameters():
    (found,) = trimtab("strategies", "workload_balance", "--format", "json").json()
    assert {"name": "threshold", "default": "25.0"}.items() <= found["parameters"][1].items()
    assert "workload_balance" in trimtab("strategies").out


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a device that is always full")
@pytest.mark.parametrize("style", ["text", "json"])
def test_a_full_disk_behind_standard_output_is_named(style):
    code = "from trimtab.cli.main import main; main()"
    command = [sys.executable, "-c", code, "check", "cloud.json", "--format", style]
    with open("/dev/full", "wb") as full:
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    last = "trimtab: error: the output cannot be written: No space left on device"
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, last)


@pytest.mark.parametrize("option", ["[DEFAULT]\nnova_conf", "[metrics]\nfile"])
def test_a_file_that_the_configuration_names_is_not_overwritten(option):
    Path("kept").write_text("[DEFAULT]\n")
    Path("trimtab.conf").write_text(f"{option} = kept\n")
    done = trimtab("plan", "cloud.json", "--config", "trimtab.conf", "-o", "kept")
    assert (done.status, "is also an input" in done.err) == (2, True)
    assert Path("kept").read_text() == "[DEFAULT]\n"
