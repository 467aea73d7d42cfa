"""The section on nearly full clouds, and the converter that writes such clouds."""

import json
import runpy
import shutil
import sys

import msgspec
import numpy as np
import pytest

from benchmarks import dense, run, tables
from benchmarks.allocations import Allocations, hosts_over
from benchmarks.environments import PEERS
from benchmarks.workbench import Workbench
from tools import roadef_clouds
from trimtab.api import Snapshot, read_snapshot
from trimtab.model.snapshot import Flavor, Host, Instance, Reserved

# Four resources, two machines, two services, three processes and one balance cost.
MODEL = """4
1 10  0 10  0 10  0 10
2
0 0  40000 16000 50000 9  1 1 1 1  0 1
0 1  80000 32000 90000 9  1 1 1 1  1 0
2
2 0
1 1 0
3
0  4000 2000 5000 1  1
0  8000 4000 5000 1  1
1  2 10 20 1  1
1
0 1 20
10
1 10 100
"""


def convert(folder, model=MODEL, assignment="0 1 1\n"):
    (folder / "model_x_1.txt").write_text(model)
    (folder / "assignment_x_1.txt").write_text(assignment)
    roadef_clouds.convert_folder(folder, folder / "out")
    return folder / "out/x_1.json"


def cloud_of(capacity, demand, placement):
    return roadef_clouds.snapshot(capacity, demand, range(len(demand)), placement)


def test_an_instance_becomes_a_snapshot(tmp_path):
    cloud = read_snapshot(convert(tmp_path))
    sizes = [(host.memory_mb, host.vcpus, host.disk_gb) for host in cloud.hosts]
    assert sizes == [(10000, 16, 100), (20000, 32, 180)]
    assert [(guest.flavor, guest.host) for guest in cloud.instances] == [
        ("r1000c2d10", "node-0000"),
        ("r2000c4d10", "node-0001"),
        ("r1c1d1", "node-0001"),
    ]
    (group,) = cloud.server_groups
    assert list(group.members) == [guest.id for guest in cloud.instances[:2]]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"model": MODEL[:90]}, "ends too early"),
        ({"model": MODEL + "7"}, "numbers after its end"),
        ({"assignment": "0 1"}, "does not give each process"),
        ({"assignment": "0 1 2"}, "does not give each process"),
    ],
)
def test_a_damaged_instance_is_named(tmp_path, files, cause):
    with pytest.raises(SystemExit, match=f"model_x_1.txt: .*{cause}"):
        convert(tmp_path, **files)


def test_the_tally_heeds_the_reserve_the_ratio_and_every_metric():
    hosts = [
        Host("a", 4, 120, 99, reserved=Reserved(memory_mb=20)),
        Host("b", 1, 200, 99),
        Host("off", 1, 1, 99, status="disabled"),
    ]
    guests = [Instance(host.name, host.name, "f") for host in hosts]
    cloud = Snapshot(version=1, hosts=hosts, flavors=[Flavor("f", 2, 60, 1)], instances=guests)
    assert Allocations(cloud, "allocated_ram").mean() == 40
    assert hosts_over(cloud, {"allocated_ram": 60, "allocated_vcpus": 50}) == set()
    assert hosts_over(cloud, {"allocated_ram": 59, "allocated_vcpus": 49}) == {"a", "b"}


def test_a_generated_cloud_is_nearly_full_and_has_hot_hosts():
    cloud = dense.nearly_full_cloud(40, seed=3)
    for metric in ("allocated_ram", "allocated_vcpus"):
        allocations = Allocations(cloud, metric)
        assert 78 < allocations.mean() < 90
        assert allocations.hot(allocations.mean() + 4)
        assert not allocations.hot(100)


@pytest.mark.parametrize(("spare", "counts"), [(10, (3, 1, 0)), (5, (2, 0, 2))])
def test_a_peers_swap_is_parked_or_counted_as_unordered(spare, counts):
    cloud = cloud_of([[10, 9, 9], [10, 9, 9], [spare, 9, 9]], [[8, 1, 1], [7, 1, 1]], [0, 1])
    problem = runpy.run_path(PEERS / "packing.py")["Problem"](cloud, {"allocated_ram": 90})
    plan = problem.plan(np.array([1, 0]))
    assert (len(plan["moves"]), plan["parked"], plan["unordered"]) == counts


def test_the_annealer_runs_again_only_for_another_script_cloud_or_job(tmp_path, monkeypatch):
    script, calls = tmp_path / "anneal_peer.py", tmp_path / "calls"
    script.write_text(f"open({str(calls)!r}, 'a').write('x'); print('{{}}')")
    shutil.copy(PEERS / "packing.py", tmp_path)
    monkeypatch.setattr(dense, "PEERS", tmp_path)
    monkeypatch.setattr(dense, "CACHE", tmp_path)
    monkeypatch.setattr(dense, "peer_python", lambda _: sys.executable)
    bench = Workbench(tmp_path, None)

    def runs_after(seed, threshold):
        cloud = bench.saved("cloud", dense.nearly_full_cloud(10, seed))
        dense.annealed(bench, cloud, {"allocated_ram": threshold})
        return len(calls.read_text())

    assert [runs_after(*job) for job in ((1, 80), (1, 80), (1, 81), (2, 80))] == [1, 1, 2, 3]
    script.write_text(script.read_text() + "\n")
    assert runs_after(1, 80) == 4


class AcceptsAll:
    def check(self, *_):
        return {"rejected": 0}


def test_both_jobs_are_planned_tallied_and_set_beside_the_peers(tmp_path, monkeypatch):
    cloud = cloud_of([[4096, 8, 99]] * 2, [[1024, 2, 1]] * 2, [0, 0])
    move = {"instance": cloud["instances"][0]["id"], "destination": "node-0001"}
    monkeypatch.setattr(dense, "annealed", lambda *_: {"moves": [move], "unordered": 1})
    monkeypatch.setattr(dense, "_peer", lambda *_: {"moves": []})
    (tmp_path / "two.json").write_text(json.dumps(cloud))
    paths = dense.snapshots_in(tmp_path)

    section = dense.on_snapshots(Workbench(tmp_path, AcceptsAll()), paths)

    section = msgspec.json.decode(msgspec.json.encode(section))
    assert tables.section_text(section).count("| two | 2 | 1 | 1 (0) | 2 (0) | 0 (1) |") == 2
    assert [check["value"] for check in section["checks"]] == [0, 0.5, 0] * 2
    wins = tables.peers_wins({"dense": section})
    assert "| two, RAM | CP-SAT | moves (but achieves less) |" in wins
    assert "annealer" not in wins


def test_a_folder_without_snapshots_is_named_before_anything_runs(tmp_path, capsys):
    assert run.main(["--dense", str(tmp_path)]) == 2
    assert f"{tmp_path} is not a folder with snapshots" in capsys.readouterr().err
