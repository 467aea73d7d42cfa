"""Test the fake cloud with the suite that a real Nova passes, and on cases too slow for the lab."""

import pytest

from tests.support.applying import Bench
from tests.support.clouds import Cloud
from tests.support.contract import CloudContract, ended, held, migrate, settled
from trimtab.model.snapshot import Instance, ServerGroup


class FakeWorld:
    hosts = ("A", "B", "C", "D", "E")

    def __init__(self, cloud=None, **options):
        bench = Bench(cloud or Cloud(*self.hosts).guest("model", "E"), **options)
        self.cloud, self.clock, self.delete = bench.fake_cloud, bench.clock, bench.fake_cloud.delete
        self._state = bench.fake_cloud.state

    def boot(self, host, group=None, hints=None, metadata=None):
        fields = {"scheduler_hints": hints or {}, "metadata": metadata or {}}
        guest = Instance(f"guest-{len(self._state.guests)}", host, "flavor-model", **fields)
        self._state.add(guest, group)
        return guest.id

    def anti_affinity_group(self):
        self._state.groups["apart"] = ServerGroup("apart", "anti-affinity")
        return "apart"

    def lock(self, guest):
        self._state.edit(guest, locked=True)

    def wait(self, condition):
        for _ in range(1000):
            if value := condition():
                return value
            self.clock.sleep(0.2)
        raise TimeoutError


class TestFakeCloud(CloudContract):
    @pytest.fixture
    def world(self):
        return FakeWorld()


def apart():
    return Cloud(*"ABC").guest("x", "A").guest("y", "B").group("anti-affinity", "x", "y")


@pytest.mark.parametrize(("lag", "at_once"), [(120, "error"), (0, "completed")])
def test_the_scheduler_learns_late_that_a_member_has_left(lag, at_once):
    world = FakeWorld(apart(), scheduler_lag=lag)
    migrate(world, "x", "C")
    assert migrate(world, "y", "A").status == at_once
    world.clock.sleep(120)
    assert world.cloud.guest("y").host == "A" or migrate(world, "y", "A").status == "completed"


def test_a_second_member_sent_to_the_same_host_ends_in_error():
    world = FakeWorld(apart())
    first = migrate(world, "x", "C", until="running")
    assert migrate(world, "y", "C").status == "error"
    assert settled(world, "y") == ("B", "error")
    assert ended(world, first).status == "completed"


def test_a_migration_hangs_while_its_source_is_dead_and_leaks_when_it_restarts():
    world = FakeWorld(apart())
    record = migrate(world, "x", "C", until="running")
    world.cloud.set_up("A", False)
    world.clock.sleep(3600)
    assert [each.status for each in world.cloud.migrations_in_flight()] == ["running"]
    world.cloud.set_up("A", True)
    assert ended(world, record).status == "error"
    assert settled(world, "x") == ("A", "active")
    assert held(world, "A") == held(world, "C") == 2048


def test_the_record_comes_after_the_reply_and_ends_after_the_guest_has_moved():
    world = FakeWorld(apart())
    world.cloud.migrate("x", "C", "live")
    assert world.cloud.migrations_of("x") == []
    assert settled(world, "x") == ("C", "active")
    (record,) = world.cloud.migrations_in_flight()
    ended(world, record)
    assert held(world, "A") == 2048


def test_a_snapshots_migrations_carry_on():
    cloud = apart().migration("x", "A", "C").migration("y", "B", "C", status="failed")
    world = FakeWorld(cloud)
    assert held(world, "C") == 2048
    assert settled(world, "x") == ("C", "active")
    assert [each.status for each in world.cloud.migrations_of("y")] == ["failed"]
