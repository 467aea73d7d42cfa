"""What trimtab says of a NUMA fit, Nova's `numa_fit_instance_to_host` says of every layout."""

import random
from collections import Counter

import msgspec
import pytest

from tests.referee.cases import codes, manager_of
from tests.referee.numa_clouds import laid_out, numa_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.model.snapshot import Migration, Snapshot

CLOUDS, LAYOUTS = 60, 4


@pytest.fixture(scope="module")
def verdicts(referee):
    """For each pair: trimtab's NUMA code, and whether Nova finds a fit in each of the layouts."""
    found = {}
    for seed in range(CLOUDS):
        data, hidden = numa_cloud(seed)
        manager = manager_of(data, allow_unverified=False)
        cluster = manager.cluster
        answers = [referee.hosts(laid_out(data, hidden, n))["instances"] for n in range(LAYOUTS)]
        for guest in cluster.instances.values():
            request = cluster.request(guest)
            for host in cluster.hosts:
                if host is not request.source:
                    ours = codes(manager.verdict(request, host)) & {"numa", "unverified"}
                    refused = (each[guest.id]["rejected"].get(host.name, ()) for each in answers)
                    fits = frozenset("numa" not in reasons for reasons in refused)
                    found[seed, guest.id, host.name] = min(ours, default="fits"), fits
    return found


def test_what_trimtab_says_fits_does_so_in_every_layout(verdicts):
    said = {pair: fits for pair, (ours, fits) in verdicts.items() if ours == "fits"}
    assert [pair for pair, fits in said.items() if False in fits] == []
    assert len(said) >= 300


def test_what_trimtab_refuses_for_certain_fits_no_layout(verdicts):
    said = {pair: fits for pair, (ours, fits) in verdicts.items() if ours == "numa"}
    assert [pair for pair, fits in said.items() if True in fits] == []
    assert len(said) >= 300


def test_the_layouts_matter_and_trimtab_confirms_much_of_what_fits(verdicts):
    counts = Counter(verdicts.values())
    assert counts["unverified", frozenset({True, False})] >= 100
    # A few layouts often miss the one in which a guest does not fit.
    assert 2 * counts["fits", frozenset({True})] >= counts["unverified", frozenset({True})]


def test_a_fit_holds_after_earlier_moves(referee):
    """Any moves that trimtab accepts one after another, with guests that move several times."""
    later_arrivals = 0
    for seed in range(CLOUDS):
        (data, hidden), rng, moves = numa_cloud(seed), random.Random(seed), []
        manager = manager_of(data, allow_unverified=False)
        cluster = manager.cluster
        for _ in range(150 if cluster.instances else 0):
            guest, host = rng.choice(data["instances"])["id"], rng.choice(cluster.hosts)
            request = cluster.request(cluster.instances[guest])
            if len(moves) < 15 and not manager.verdict(request, host):
                move = {"instance": guest, "source": request.source.name, "destination": host.name}
                later_arrivals += any(each["destination"] == host.name for each in moves)
                moves.append(move | {"migration_type": request.migration_type})
                cluster.start(msgspec.convert(moves[-1], Migration))
                cluster.finish(request.instance)
        for layout in range(LAYOUTS):
            answer = referee.check(laid_out(data, hidden, layout), {"moves": moves})
            assert (answer["rejections"], answer["partly_judged"]) == ([], []), (seed, layout)
    assert later_arrivals >= 100


@pytest.mark.parametrize(
    ("strategy", "parameters"),
    [
        ("host_maintenance", {"maintenance_node": "h0"}),
        ("node_resource_consolidation", {}),
        ("workload_balance", {"metrics": "allocated_ram", "threshold": 55}),
    ],
)
def test_nova_accepts_every_move_of_a_plan(referee, strategy, parameters):
    moves = 0
    for seed in range(CLOUDS // 2):
        data, hidden = numa_cloud(seed, hosts=6)
        plan = make_plan(msgspec.convert(data, Snapshot), strategy, parameters, suggest=False)
        moves += len(plan.moves)
        for layout in range(2):
            answer = referee.check(laid_out(data, hidden, layout), plan)
            assert answer["rejections"] == [], (seed, layout)
    assert moves >= 20
