"""The rules that follow from a guest's ports, volumes and power state, and child providers."""

import json
import random

import pytest

from tests.quick.filters.verdicts import refusals, refused
from tests.support.applying import Bench, move, plan_of
from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.planning import OFF_A, checked_plan, moves
from trimtab.anonymize.comparison import differences
from trimtab.anonymize.names import Renamer
from trimtab.anonymize.records import renamed
from trimtab.api import check_failover, explain, make_plan
from trimtab.maintenance.evacuation import plan_evacuation
from trimtab.maintenance.undo import plan_undo

HELD = [
    ({"sriov_ports": ["direct"]}, "sriov_port", "allow_sriov_ports"),
    ({"has_encrypted_volume": True}, "encrypted_volume", "allow_encrypted_volumes"),
]


def segment(cloud, ident, *hosts):
    return cloud.aggregate(f"Neutron segment id {ident}", *hosts)


@pytest.mark.parametrize("kind", ["live", "cold"])
@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_a_guest_is_held_back_until_its_own_opt_in(facts, code, opt_in, kind):
    cloud = Cloud("a", "b").guest("vm", "a", **facts)
    others = {name: True for _, _, name in HELD if name != opt_in}
    assert refused(cloud, kind=kind, allow_unverified=True, **others) == [code]
    assert refused(cloud, kind=kind, **{opt_in: True}) == []


@pytest.mark.parametrize(
    ("vnic_type", "words"),
    [(kind, "unplugs") for kind in ("direct", "direct-physical", "vdpa", "remote-managed")]
    + [(kind, "one free") for kind in ("macvtap", "virtio-forwarder")],
)
def test_the_reason_says_what_a_live_move_would_do_to_the_port(vnic_type, words):
    (refusal,) = refusals(Cloud("a", "b").guest("vm", "a", sriov_ports=[vnic_type]))
    assert words in refusal.reason and vnic_type in refusal.reason


def test_no_opt_in_moves_a_port_on_an_accelerator():
    cloud = Cloud("a", "b").guest("vm", "a", sriov_ports=["accelerator-direct"])
    assert refused(cloud, allow_sriov_ports=True) == ["accelerator"]


@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_a_drain_names_the_opt_in_and_its_undo_keeps_it(facts, code, opt_in):
    cloud = Cloud("A", "B").guest("vm", "A", **facts).snapshot()
    held = make_plan(cloud, "host_maintenance", OFF_A["host_maintenance"])
    assert moves(held) == [] and any(f"{opt_in}=true" in each for each in held.warnings)
    assert [c.parameter for c in held.unresolved[0].suggestions[0].changes] == [opt_in]
    plan = checked_plan(cloud, "host_maintenance", **{opt_in: True})
    assert moves(plan) == [("vm", "B")]
    after = Cloud("A", "B").guest("vm", "B", **facts).snapshot()
    assert moves(plan_undo(after, plan)) == [("vm", "A")]


@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_the_applier_goes_by_the_cloud_and_the_plans_opt_in(facts, code, opt_in):
    bench = Bench(Cloud("a", "b").guest("vm", "a", **facts))
    assert not bench.succeeds(plan_of(move("vm", "a", "b")))
    assert bench.requests() == [] and code in next(iter(bench.outcomes.values())).reason
    bench.journal.clear()
    assert bench.succeeds(plan_of(move("vm", "a", "b"), rules={opt_in: True}))
    assert bench.host_of("vm") == "b"


@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_failover_does_not_count_on_such_a_guest(facts, code, opt_in):
    cloud = Cloud("a", "b").guest("plain", "a").guest("vm", "a", flavor="flavor-plain", **facts)
    assert [each.host for each in check_failover(cloud.snapshot())] == ["a"]
    assert check_failover(cloud.snapshot(), allow_unverified=True) == []


@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_an_evacuation_takes_such_a_guest_only_on_trust(facts, code, opt_in):
    cloud = Cloud("b").host("a", state="down", forced_down=True).guest("vm", "a", **facts)
    (entry,) = plan_evacuation(cloud.snapshot(), ["a"]).unresolved
    assert "--allow-unverified" in entry.next_step
    assert plan_evacuation(cloud.snapshot(), ["a"], allow_unverified=True).outcome == "solved"


@pytest.mark.parametrize(("facts", "code", "opt_in"), HELD)
def test_explain_takes_the_opt_in(facts, code, opt_in):
    cloud = Cloud("a", "b").guest("vm", "a", **facts).snapshot()
    assert [each.rule for each in explain(cloud, "vm").immovable] == [code]
    assert explain(cloud, "vm", parameters={opt_in: True}).accepted == ["b"]


def test_a_stock_nova_conf_does_not_freeze_a_cloud_with_no_routed_network(tmp_path):
    """Installers turn the pre-filter on for every cloud."""
    conf = tmp_path / "nova.conf"
    conf.write_text("[scheduler]\nquery_placement_for_routed_network_aggregates = true\n")
    cloud = Cloud("A", "B", "C").zone("az1", "A", "B", "C").guest("web", "A").guest("db", "A")
    path = cloud.write(tmp_path / "cloud.json")
    plan = json.loads(trimtab("drain", path, "A", "--nova-conf", conf, "--format", "json").out)
    assert (plan["outcome"], len(plan["moves"])) == ("solved", 2)


@pytest.mark.parametrize(
    ("segments", "accepted"),
    [([], "bcd"), (["s1"], "bc"), (["s1", "s2"], "c"), (None, "c"), (["unlisted"], "")],
)
def test_a_guest_stays_on_its_segments_and_an_unknown_one_on_all_of_its_hosts(segments, accepted):
    cloud = Cloud(*"abcd").guest("vm", "a", segments=segments)
    segment(segment(cloud, "s1", *"abc"), "s2", *"acd")
    for host in "bcd":
        expected = [] if host in accepted else ["network_segment"]
        assert refused(cloud, host, allow_unverified=True) == expected


@pytest.mark.parametrize("strategy", ["workload_balance", "host_maintenance", "basic"])
def test_no_plan_takes_a_guest_off_its_segment(strategy):
    made = 0
    for seed in range(4):
        rng, cloud = random.Random(seed), Cloud(*"ABCDEF")
        reach = {ident: {"A", *rng.sample("BCDEF", 3)} for ident in ("s1", "s2")}
        for ident, hosts in reach.items():
            segment(cloud, ident, *sorted(hosts))
        needs = {}
        for name, host in enumerate("AAAAAABCDEF"):
            here = [ident for ident in reach if host in reach[ident]]
            own = rng.choice([None, here[:1], here[1:], []])
            cloud.guest(f"g{name}", host, cores=2, segments=own)
            needs[f"g{name}"] = here if own is None else own
        for guest, destination in moves(checked_plan(cloud, strategy, parking=True)):
            assert all(destination in reach[ident] for ident in needs[guest])
            made += bool(needs[guest])
    assert made


@pytest.mark.parametrize("kind", ["live", "cold"])
def test_an_active_guest_that_does_not_run_stays(kind):
    cloud = Cloud("a", "b").guest("vm", "a", power_state="NOSTATE")
    assert refused(cloud, kind=kind) == ["power_state"]


@pytest.mark.parametrize(
    ("scheduler", "guest", "is_held"),
    [
        ({}, {}, True),
        ({}, {"has_volumes": False}, False),
        ({}, {"volume_backed": True}, False),
        ({}, {"volume_backed": True, "config_drive": True}, True),
        ({}, {"state": "stopped"}, False),
        ({"images_type": "rbd"}, {}, False),
        ({"live_migration_tunnelled": False}, {}, False),
        ({"compute_hosts": [{"hosts": ["a"], "live_migration_tunnelled": False}]}, {}, False),
        ({"compute_hosts": [{"hosts": ["b"], "images_type": "rbd"}]}, {}, True),
    ],
)
def test_a_tunnel_does_not_carry_a_local_disk_beside_a_volume(scheduler, guest, is_held):
    cloud = Cloud("a", "b", **{"live_migration_tunnelled": True, **scheduler})
    cloud.guest("vm", "a", **{"has_volumes": True, **guest})
    assert refused(cloud) == ["tunnelled_block_migration"] * is_held


def test_a_storage_domain_needs_no_tunnel():
    cloud = Cloud(live_migration_tunnelled=True).guest("vm", "a", has_volumes=True)
    assert refused(cloud.host("a", storage_domain="nfs").host("b", storage_domain="nfs")) == []


def test_the_tunnel_is_read_from_a_compute_hosts_nova_conf(tmp_path):
    (tmp_path / "compute.conf").write_text("[libvirt]\nlive_migration_tunnelled = True\n")
    (tmp_path / "trimtab.conf").write_text("[DEFAULT]\ncompute_conf = compute.conf\n")
    path = Cloud("A", "B").guest("vm", "A", has_volumes=True).write(tmp_path / "cloud.json")
    done = trimtab("drain", path, "A", "--config", tmp_path / "trimtab.conf", "--format", "json")
    assert "tunnelled_block_migration" in json.loads(done.out)["unresolved"][0]["reason"]


@pytest.mark.parametrize(
    ("specs", "children", "codes"),
    [
        ({"resources:VGPU": "1", "trait:CUSTOM_A": "required"}, ["A", "B"], []),
        ({"resources:VGPU": "1", "trait:CUSTOM_A": "required"}, ["B"], ["required_trait"]),
        ({"trait:CUSTOM_A": "required"}, ["A"], ["required_trait"]),
        ({"resources:VGPU": "1", "trait:CUSTOM_A": "forbidden"}, ["A", "B"], []),
        ({"resources:VGPU": "1", "trait:CUSTOM_A": "forbidden"}, ["A"], ["forbidden_trait"]),
        ({"trait:CUSTOM_A": "forbidden"}, ["A"], []),
    ],
)
def test_a_childs_trait_counts_only_for_a_guest_that_uses_the_child(specs, children, codes):
    kinds = [{"resource_classes": ["VGPU"], "traits": [f"CUSTOM_{name}"]} for name in children]
    cloud = Cloud("a").host("b", inventories={"VGPU": {"total": 4}}, child_providers=kinds)
    assert refused(cloud.guest("vm", "a", specs=specs)) == codes


def test_an_anonymous_copy_keeps_the_verdicts_and_not_the_ids():
    gpu = [{"resource_classes": ["CUSTOM_SECRET"], "traits": ["CUSTOM_SECRET"]}]
    cloud = Cloud("a", "b", live_migration_tunnelled=True, images_type="rbd")
    segment(cloud.host("c", child_providers=gpu), "secret", "a", "b")
    cloud.guest("routed", "a", segments=["secret"], has_volumes=True).guest("unknown", "a")
    cloud.guest("vm", "a", sriov_ports=["accelerator-direct"], power_state="CRASHED")
    original = cloud.snapshot()
    copy = renamed(original, Renamer(original))
    assert differences(original, copy) == [] and "secret" not in repr(copy).lower()


def test_a_snapshot_from_before_ports_were_read_says_so():
    cloud = Cloud("A", "B").guest("vm", "A")
    cloud.data["microversion"] = "2.100"
    assert any("SR-IOV" in each for each in checked_plan(cloud, "host_maintenance").warnings)
    cloud.data["instances"][0]["has_volumes"] = False
    assert not any("SR-IOV" in each for each in checked_plan(cloud, "host_maintenance").warnings)
