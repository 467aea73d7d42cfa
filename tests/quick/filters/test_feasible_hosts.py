"""The shortcuts that the search takes give the verdicts of the plain chain."""

import random
from collections import Counter

import numpy as np

from tests.referee.cases import manager_of, mixed_cloud
from trimtab.filters.catalogue import BUILT_IN
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import judge
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.snapshot import Migration


def cloud_with_more_than_the_referee_reads(seed, rng):
    cloud = mixed_cloud(seed, hosts=6, guests=24)
    cloud["scheduler"]["enabled_filters"] += rng.sample(sorted(BUILT_IN), 1)
    for host in rng.sample(cloud["hosts"], 2):
        features = {"cpu_info": {"features": rng.sample(["avx", "aes", "sse"], 2)}}
        host |= rng.choice(
            [
                {"storage_domain": "ceph"},
                {"capabilities": host["capabilities"] | features},
                {"traits": [*host["traits"], rng.choice(["CUSTOM_GPU", "CUSTOM_TRUSTED"])]},
                {"allocated": {"MEMORY_MB": host["memory_mb"] - 2048}},
            ]
        )
    cloud["flavors"][0]["extra_specs"]["trust:trusted_host"] = "trusted"
    flier, host = rng.choice(cloud["instances"]), rng.choice(cloud["hosts"])
    ends = {"source": flier["host"], "destination": host["name"]}
    cloud["migrations"] = [{"instance": flier["id"], **ends}] * (seed % 3 == 0)
    return cloud


def accepted_by_both(manager, index, allowed, request, seen):
    feasible, accepted = index.feasible_hosts(request), []
    for host in manager.cluster.hosts:
        if host is request.source:
            continue
        plain = not manager.refusals(request, host) and not manager.policy_refusals(request, host)
        quick = feasible.hosts.mask[host.index] and not judge(
            feasible.dynamic_filters, request, host
        )
        assert quick == (plain and allowed[host.index]), (request.instance.name, host.name)
        accepted += [host] * plain
        seen["accepted" if plain else "refused"] += 1
    for rule in feasible.dynamic_filters:
        if (few := rule.only_hosts(request)) is not None:
            assert set(accepted) <= set(few), rule.name
            seen["only_hosts"] += 1
        for host in manager.cluster.hosts:
            if (limit := rule.guest_limit(host)) is not None and host is not request.source:
                full = len(host.guests.keys() - {request.instance.id}) >= limit
                assert full == bool(judge([rule], request, host))
                seen["full"] += full
    return accepted


def test_the_index_agrees_with_the_chain_while_guests_move():
    seen = Counter()
    for seed in range(160):
        rng = random.Random(seed)
        cloud = cloud_with_more_than_the_referee_reads(seed, rng)
        manager = manager_of(cloud, manners=tuple(m for m in POLICIES if rng.random() < 0.6))
        cluster = manager.cluster
        allowed = np.array([rng.random() < 0.9 for _ in cluster.hosts])
        index, pinned = FeasibilityIndex(manager, allowed), set()
        for guest in cluster.snapshot.instances * 2:
            request = cluster.request(guest, rng.choice([None, None, "cold"]))
            accepted = accepted_by_both(manager, index, allowed, request, seen)
            if index.pins(request, index.feasible_hosts(request)):
                pinned.add(guest.id)
            if accepted and not manager.blockers(request):
                assert guest.id not in pinned, (seed, guest.name)
                cluster.move(guest, rng.choice(accepted))
        seen["pinned"] += len(pinned)
    assert min(seen["accepted"], seen["refused"]) > 5000
    assert min(seen["only_hosts"], seen["full"], seen["pinned"]) > 30


def test_with_moves_in_flight_a_rule_must_hold_on_the_fullest_and_the_emptiest_host():
    seen = Counter()
    for seed in range(40):
        rng = random.Random(seed)
        manager = manager_of(
            cloud_with_more_than_the_referee_reads(seed, rng), manners=tuple(POLICIES)
        )
        cluster, rules = manager.cluster, [*manager.filters, *manager.policies]
        for guest in rng.sample(cluster.snapshot.instances, 8):
            if guest.id not in cluster.in_flight:
                cluster.start(Migration(guest.id, guest.host, rng.choice(cluster.hosts).name))
        for guest in cluster.snapshot.instances:
            request = cluster.request(guest)
            for host in (host for host in cluster.hosts if host.unsettled):
                views = host.without([guest.id]), host.without(list(host.unsettled))
                for view in views:
                    view.unsettled = frozenset()
                full, empty = ({r.rule for r in judge(rules, request, view)} for view in views)
                assert {r.rule for r in judge(rules, request, host)} == full | empty, seed
                seen.update(only_full=bool(full - empty), only_empty=bool(empty - full))
    assert min(seen["only_full"], seen["only_empty"]) > 20
