"""What a plan copies, and how long it takes."""

import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from tests.support.pages import Reader
from trimtab.audit.pipeline import make_plan
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import MigrationRecord
from trimtab.cloud.reading.durations import durations
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Estimate
from trimtab.planner.estimate import Speed, in_sequence, speed_in
from trimtab.report.html.report import report_page
from trimtab.report.page import Page
from trimtab.report.plan import write_plan


def with_disks(cloud, disk_gb, ephemeral_gb=0):
    snapshot = cloud.snapshot()
    flavors = [replace(f, disk_gb=disk_gb, ephemeral_gb=ephemeral_gb) for f in snapshot.flavors]
    return replace(snapshot, flavors=flavors)


def drain(snapshot, *hosts):
    return make_plan(snapshot, "host_maintenance", {"maintenance_node": list(hosts or "A")})


@pytest.mark.parametrize(
    ("fields", "domain", "expected"),
    [
        ({}, None, Estimate(4096, 30, 15 + 2 * 34)),
        ({"volume_backed": True}, None, Estimate(4096, 10, 15 + 2 * 14)),
        ({}, "ceph", Estimate(4096, 0, 15 + 2 * 4)),
        ({"state": "stopped"}, None, Estimate(0, 30, 15 + 2 * 30 + 30)),
    ],
)
def test_a_move_copies_ram_if_it_is_live_and_disks_if_they_are_local(fields, domain, expected):
    snapshot = with_disks(Cloud(*"AB").guest("g", "A", gib=4, **fields), 20, 10)
    hosts = [replace(host, storage_domain=domain) for host in snapshot.hosts]
    assert drain(replace(snapshot, hosts=hosts)).estimate == expected


def test_the_text_and_the_report_say_it():
    snapshot = with_disks(Cloud(*"AB").guest("g", "A", gib=4), 100)
    write_plan(page := Page(300), plan := drain(snapshot))
    copies = "copies up to 4 GiB of RAM and 100 GiB of local disk"
    assert f"The plan {copies}. It takes about 4 minutes. The time is a guess" in str(page)
    assert f"about 4 minutes a guess; {copies}" in Reader(report_page(snapshot, plan).html).text


def test_a_plan_with_no_move_has_no_estimate():
    assert drain(Cloud(*"AB").guest("g", "B").snapshot()).estimate is None
    assert in_sequence([Estimate(1, 2, 3, 9), None, Estimate(4, 5, 6)]) == Estimate(5, 7, 9, 9)


def learned(*samples):
    cloud = Cloud("A")
    for number, (gib, seconds) in enumerate(samples):
        cloud.guest(f"g{number}", "A", gib=gib, last_move_seconds=seconds)
    return speed_in(Cluster(with_disks(cloud, 0)))


def test_the_speed_is_learned_and_one_busy_guest_does_not_bend_it():
    samples = [(gib, 40 + 7 * gib) for gib in (1, 2, 4, 8, 16)]
    assert learned(*samples, (3, 5000)) == Speed(40, 7, 6)
    assert learned(*samples[:2]) == Speed()


def test_guests_of_one_size_give_their_own_time():
    assert learned((2, 50), (2, 57), (2, 60)).seconds(2) == pytest.approx(57)


def test_a_past_migration_is_timed_without_its_wait_in_the_queue():
    def record(guest, source, began, ended, kind="live", status="completed"):
        zero = datetime(2026, 1, 5, tzinfo=UTC)
        times = {"created_at": began, "updated_at": ended}
        times = {name: zero + timedelta(seconds=at) for name, at in times.items()}
        return MigrationRecord(
            id=ended, uuid="", instance=guest, kind=kind, status=status, source=source, **times
        )

    records = [record("a", "A", 0, 30), record("b", "A", 1, 50), record("c", "B", 1, 45)]
    records += [record("c", "C", 100, 109), record("d", "D", 0, 999, "cold", "confirmed")]
    assert durations(records) == {"a": 30, "b": 20, "c": 9}


@pytest.mark.parametrize("seed", range(5))
def test_the_estimate_is_near_to_what_the_applier_takes(seed):
    rng, cloud = random.Random(seed), Cloud(*"ABCDEFGH")
    for number in range(18):
        gib = rng.choice([1, 2, 4])
        cloud.guest(f"g{number}", rng.choice("ABC"), gib=gib, last_move_seconds=60 + 20 * gib)
    plan = drain(snapshot := with_disks(cloud, 0), *"ABC")
    bench = Bench(snapshot, lambda guest, _: ScriptedOutcome(guest.last_move_seconds))
    assert bench.succeeds(plan)
    assert plan.estimate.seconds == pytest.approx(bench.clock.seconds(), rel=0.25)
