"""The anonymous copy gets the verdicts and the plans of the original, or says that it does not."""

import json

import msgspec
import pytest
from msgspec.structs import replace

from tests.referee.cases import mixed_cloud
from tests.referee.odd_rules import ODD_RULES
from tests.support.clouds import USUAL_FILTERS, Cloud
from tests.support.random_clouds import RULES, SCOPE, random_cloud
from trimtab.anonymize.comparison import differences
from trimtab.anonymize.snapshot import anonymized
from trimtab.api import Snapshot, make_plan
from trimtab.demo.generate import generate_cloud
from trimtab.filters.manager import FilterManager
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules


def verdicts(snapshot, every=1):
    """The rules that refuse each guest at each host, with none of the comparison's shortcuts."""
    cluster = Cluster(snapshot)
    manager = FilterManager(cluster, Rules(manners=tuple(POLICIES)))
    return [
        sorted(each.rule.partition(":")[0] for each in manager.verdict(request, host))
        for request in map(cluster.request, snapshot.instances[::every])
        for host in cluster.hosts
    ]


def plan_by_position(snapshot, strategy, parameters):
    hosts = {host.name: at for at, host in enumerate(snapshot.hosts)}
    guests = {guest.id: at for at, guest in enumerate(snapshot.instances)}
    if strategy == "host_maintenance":
        parameters = {"maintenance_node": snapshot.hosts[1].name}
    plan = make_plan(snapshot, strategy, parameters, suggest=False)
    moves = [(guests[m.instance], hosts[m.destination], m.step) for m in plan.moves]
    left = [(hosts.get(each.host), guests.get(each.instance)) for each in plan.unresolved]
    return plan.outcome, moves, left


def written(snapshot):
    return msgspec.json.decode(msgspec.json.encode(snapshot), type=Snapshot)


STRATEGIES = [
    ("workload_balance", {"threshold": 30}),
    ("policy_repair", {}),
    ("host_maintenance", {}),
    ("vm_workload_consolidation", {}),
    ("workload_stabilization", {}),
]


@pytest.mark.parametrize("seed", range(len(RULES)))
def test_a_random_cloud_keeps_its_verdicts_and_its_plan(seed):
    rules = [RULES[(seed + step) % len(RULES)] for step in (0, 7, 12, 17)]
    # With more than ten hosts, their names do not sort as they are listed.
    original = msgspec.convert(random_cloud(seed, 12, 36, rules), Snapshot)
    copy, _, lost = anonymized(original)
    assert lost == []
    assert verdicts(written(copy)) == verdicts(original)
    job = STRATEGIES[seed % len(STRATEGIES)]
    assert plan_by_position(written(copy), *job) == plan_by_position(original, *job)


def test_the_demo_keeps_its_verdicts_and_its_plan():
    copy, _, lost = anonymized(original := generate_cloud())
    assert lost == []
    assert verdicts(copy, every=10) == verdicts(original, every=10)
    plan = plan_by_position(original, "workload_balance", {"threshold": 22})
    assert plan[1]
    assert plan_by_position(copy, "workload_balance", {"threshold": 22}) == plan


@pytest.mark.parametrize("seed", range(1, 2 * len(ODD_RULES), 2))
def test_odd_values_and_old_names_keep_their_verdicts(seed):
    original = msgspec.convert(mixed_cloud(seed), Snapshot)
    copy, _, lost = anonymized(original)
    assert (verdicts(written(copy)), lost) == (verdicts(original), [])


def three_racks(**guest):
    filters = [*USUAL_FILTERS, "JsonFilter", "SimpleCIDRAffinityFilter", "AggregateHintFilter"]
    cloud = Cloud("start", filters=filters, aggregate_hint_keys=["rack"])
    for name, rack, address in (
        ("paris-b", "row-z, cold", "10.1.2.3"),
        ("oslo-a", "row-a", "10.1.3.3"),
        ("paris-a", "Row-m", "10.1.2.200"),
    ):
        cpu = {"vendor": "Intel", "features": ["avx2"] if name == "oslo-a" else ["avx2", "aes"]}
        facts = {"host_ip": address, "cpu_info": cpu, "stats": {"room": rack[:5]}}
        cloud.host(name, capabilities=facts)
        cloud.aggregate(name, name, rack=rack, floor=str(len(rack)))
    return cloud.guest("g", "start", **guest).snapshot()


@pytest.mark.parametrize(
    ("guest", "accepted"),
    [
        ({"specs": {SCOPE + "rack": "cold"}}, "+--"),
        ({"specs": {SCOPE + "rack": "<in> row"}}, "++-"),
        ({"specs": {SCOPE + "rack": "<all-in> ow m"}}, "--+"),
        ({"specs": {SCOPE + "rack": "s< d"}}, "+-+"),
        ({"specs": {"rack": "<or> row-a <or> cold"}}, "++-"),
        ({"specs": {SCOPE + "floor": ">= 10"}}, "+--"),
        ({"specs": {"capabilities:host": "<in> paris"}}, "+-+"),
        ({"specs": {"capabilities:host_ip": "<in> 10.1.2."}}, "+-+"),
        ({"specs": {"capabilities:cpu_info:features": "<all-in> aes avx"}}, "+-+"),
        ({"specs": {"capabilities:stats:room": "s> row-b"}}, "+--"),
        ({"scheduler_hints": {"rack": ["cold", "row-m"]}}, "+--"),
        ({"scheduler_hints": {"build_near_host_ip": "10.1.2.9"}}, "+-+"),
        ({"scheduler_hints": {"build_near_host_ip": "10.1.2.9", "cidr": "/25"}}, "+--"),
        ({"scheduler_hints": {"query": json.dumps(["<", "$host", "paris-ab"])}}, "-++"),
        ({"scheduler_hints": {"query": json.dumps(["in", "$stats.room", "row-a", "x"])}}, "-+-"),
    ],
)
def test_a_condition_on_spelling_picks_the_same_hosts(guest, accepted):
    copy, _, lost = anonymized(original := three_racks(**guest))
    for snapshot in (original, copy):
        assert "".join("-" if rules else "+" for rules in verdicts(snapshot)[1:]) == accepted
    assert lost == []
    text = msgspec.json.encode(copy).decode().lower()
    assert [
        word for word in ("row", "cold", "paris", "10.1.", "rack", "room") if word in text
    ] == []


def test_a_verdict_that_cannot_be_kept_is_named():
    """No list of values can hold the empty one."""
    cloud = Cloud(*"ABCD").aggregate("b", "B", k="").aggregate("c", "C", k="x")
    cloud.aggregate("d", "D", k="a").guest("g", "A", specs={SCOPE + "k": "s< b"})
    copy, _, lost = anonymized(cloud.snapshot())
    assert "AggregateInstanceExtraSpecsFilter, such as that for anon-guest-1 on anon-h" in lost[0]
    assert copy.warnings == lost


def test_a_plug_in_is_turned_off_and_the_copy_still_plans():
    cloud = Cloud("A", "B", filters=["ComputeFilter", "AcmeFilter"]).guest("g", "A", cores=8)
    copy, legend, lost = anonymized(cloud.snapshot())
    assert lost == ["Anonymizing turned off AnonPlugin1, a plug-in: what it reads is unknown."]
    assert legend["AnonPlugin1"] == "AcmeFilter"
    assert lost[0] in make_plan(copy).warnings


@pytest.mark.parametrize(
    ("change", "rule"),
    [
        ({"scheduler_hints": {}}, "DifferentHostFilter"),
        ({"pinned_availability_zone": "elsewhere"}, "availability_zone"),
        ({"metadata": {"optimize": "false"}}, "optimize"),
    ],
)
def test_the_comparison_finds_one_spoilt_guest_among_like_ones(change, rule):
    cloud = Cloud(*"ABC").guest("shunned", "C")
    for name in "gh":
        cloud.guest(
            name, "A", flavor="flavor-shunned", scheduler_hints={"different_host": "shunned"}
        )
    copy = anonymized(original := cloud.snapshot()).snapshot
    spoilt = replace(copy, instances=[*copy.instances[:2], replace(copy.instances[2], **change)])
    assert (rule, 2) in [each[:2] for each in differences(original, spoilt)]
