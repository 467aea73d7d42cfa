"""The main job: read a real Nova and real metrics, plan, and have Nova accept every move."""

import json

import pytest

from tests.support.gnocchi import load_gnocchi
from tests.support.loads import Load, write_csv
from tests.support.prometheus import ceilometer_series, prometheus


@pytest.fixture(scope="module")
def loads(lab):
    """Two hosts are hot, and a rule closes the coolest host to each guest that could help."""
    a, b, c, d, e, f = lab.hosts[:6]
    lab.aggregate("east", [a, b, c], zone="east")
    lab.aggregate("west", [d, e, f], zone="west")
    lab.aggregate("fast", [d, e], {"pool": "fast"})
    plain = lab.flavor("plan.plain", vcpus=4)
    fast = lab.flavor("plan.fast", 4, extra_specs={"aggregate_instance_extra_specs:pool": "fast"})
    apart, together = lab.group("anti-affinity"), lab.group("affinity")
    percents = {}

    def boot(name, host, percent, flavor=plain, **options):
        percents[ident := lab.boot(name, host, flavor=flavor, **options)] = percent
        return ident

    boot("partner", b, 1, group=apart)
    shunned = boot("shunned", c, 20)
    boot("member", a, 90, group=apart)
    boot("hinted", a, 80, hints={"different_host": [shunned]}, zone="east")
    boot("tied", a, 100, group=together)
    lab.act(boot("locked", a, 90), "lock")
    boot("resident", e, 30, fast)
    for number, percent in enumerate((95, 70, 60)):
        boot(f"fast-{number}", d, percent, fast)
    found = {ident: Load(4, percent, 300) for ident, percent in percents.items()}
    load_gnocchi(lab, found)
    return found


def trimtab(lab, *args):
    done = lab.trimtab(*args, "--format", "json")
    assert done.returncode == 0, done.stderr + done.stdout
    return json.loads(done.stdout)


def test_every_source_gives_the_same_plan_and_nova_accepts_it(lab, loads, tmp_path):
    cloud = ("--os-cloud", "lab", "--nova-conf", lab.nova_conf)
    plan = trimtab(lab, "plan", *cloud, "-o", tmp_path / "plan.json")
    with prometheus(tmp_path, ceilometer_series(loads)) as url:
        config = tmp_path / "trimtab.conf"
        config.write_text(f"[metrics]\nsource = prometheus\n[prometheus]\nurl = {url}\n")
        assert trimtab(lab, "plan", *cloud, "--config", config)["moves"] == plan["moves"]
    file, csv = tmp_path / "cloud.json", write_csv(tmp_path / "loads.csv", loads)
    assert trimtab(lab, "snapshot", *cloud, "--metrics", csv, "-o", file)["measured"] == len(loads)
    assert trimtab(lab, "plan", file)["moves"] == plan["moves"]
    assert trimtab(lab, "check", file, tmp_path / "plan.json")["rejected"] == 0

    _, b, c, _, e, _ = lab.hosts[:6]
    ends = {move["instance_name"]: move["destination"] for move in plan["moves"]}
    assert (plan["outcome"], ends.pop("member"), ends.pop("hinted")) == ("solved", c, b)
    assert list(ends.values()) == [e]
    for move in plan["moves"]:
        assert lab.live_migrate(move["instance"], move["destination"])["status"] == "completed"
        assert lab.host_of(move["instance"]) == move["destination"]

    scheduler = json.loads(file.read_text())["scheduler"]
    trimtab(lab, "snapshot", "--os-cloud", "lab", "--refresh", file)
    assert json.loads(file.read_text())["scheduler"] == scheduler
    assert trimtab(lab, "plan", file)["outcome"] == "nothing_to_do"


def test_nova_refuses_what_explain_rejects(lab, loads, tmp_path):
    file = tmp_path / "cloud.json"
    taken = trimtab(lab, "snapshot", "--os-cloud", "lab", "--no-metrics", "-o", file)
    assert any("filters are unknown" in warning for warning in taken["warnings"])
    for name, rule in (
        ("member", "ServerGroupAntiAffinityFilter"),
        ("hinted", "availability_zone"),
        ("resident", "AggregateInstanceExtraSpecsFilter"),
    ):
        found = trimtab(lab, "explain", file, name)
        host = next(host for host, rules in found["rejected"].items() if rules == [rule])
        assert lab.live_migrate(found["instance"], host)["status"] == "error"


def test_a_caller_who_is_no_administrator_gets_no_plan(lab, loads):
    done = lab.trimtab("plan", "--os-cloud", "lab-demo")
    assert (done.returncode, done.stdout) == (3, "")
    assert "Traceback" not in done.stderr
