"""What the applier relies on, as one suite for the fake cloud and for a real Nova.

A subclass provides the fixture `world`, with: `cloud`, a `Cloud`; `hosts`, four or more names;
`boot(host, group=, hints=, metadata=)`; `anti_affinity_group()`; `delete(guest)`; `lock(guest)`;
and `wait(condition)`, which returns the condition's first true value.
"""

from datetime import timedelta

import pytest

from trimtab.cloud.protocol import Refused
from trimtab.cloud.reading.guests import guests_of

NOBODY = "00000000-0000-4000-8000-000000000000"
SLOW = {"lab:seconds": "600"}


def migrate(world, guest, host, kind="live", until=None):
    """The new record, once it has that status, or has ended."""
    cloud = world.cloud
    before = max((record.id for record in cloud.migrations_of(guest)), default=0)
    cloud.migrate(guest, host, kind)

    def reached():
        new = [record for record in cloud.migrations_of(guest) if record.id > before]
        return new and (new[0].status == until or not new[0].in_flight) and new[0]

    return world.wait(reached)


def ended(world, record):
    def current():
        records = world.cloud.migrations_of(record.instance)
        return next((r for r in records if r.uuid == record.uuid and not r.in_flight), None)

    return world.wait(current)


def settled(world, guest):
    """Its host and state, once it has no task."""
    found = world.wait(lambda: not (now := world.cloud.guest(guest)).task_state and now)
    return found.host, found.state


def held(world, host):
    (record,) = (each for each in world.cloud.part([], [host]).hosts if each.name == host)
    return record.allocated.get("MEMORY_MB", 0)


def refusal(request, *args):
    with pytest.raises(Refused) as raised:
        request(*args)
    return raised.value.status


class CloudContract:
    def test_placement_holds_a_guest_where_it_has_moved_to(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        guest = world.boot(a)
        assert cloud.allocation_hosts([guest, NOBODY]) == {guest: [a], NOBODY: []}
        record = migrate(world, guest, b)
        expected = {guest: [b], record.uuid: []}
        assert world.wait(lambda: cloud.allocation_hosts(list(expected)) == expected)

    def test_a_live_migration_is_recorded_and_frees_its_source(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        empty = held(world, a)
        guest, began = world.boot(a), cloud.now()
        assert held(world, a) > empty
        world.lock(guest)  # It does not stop an administrator.
        record = migrate(world, guest, b)
        assert (record.status, record.kind) == ("completed", "live")
        assert (record.source, record.destination, record.user_id) == (a, b, cloud.user_id)
        assert began <= record.created_at <= record.changed_at <= cloud.now()
        assert settled(world, guest) == (b, "active")
        assert world.wait(lambda: held(world, a) == empty)
        assert record in cloud.migrations_changed(began)
        assert not cloud.migrations_changed(cloud.now() + timedelta(seconds=5))
        assert record.uuid not in {each.uuid for each in cloud.migrations_in_flight()}
        (listed,) = (each for each in cloud.snapshot().instances if each.id == guest)
        assert listed.last_moved_at == record.changed_at

    def test_a_destination_that_breaks_a_rule_is_accepted_and_then_refused(self, world):
        a, b, *_ = world.hosts
        group = world.anti_affinity_group()
        guest, _ = world.boot(a, group=group), world.boot(b, group=group)
        record = migrate(world, guest, b)
        assert (record.status, record.destination) == ("error", None)
        assert settled(world, guest) == (a, "active")
        reason = world.wait(lambda: world.cloud.failure_reason(record))
        assert reason == "No valid host was found. There are not enough hosts available."

    def test_a_disabled_host_takes_nobody(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        guest = world.boot(a)
        cloud.set_service(b, False, "for a test")
        try:
            assert cloud.service(b).status == "disabled"
            assert [each.name for each in cloud.outline().hosts if not each.in_service] == [b]
            assert cloud.part([], [b]).hosts[0].disabled_reason == "for a test"
            assert migrate(world, guest, b).status == "error"
        finally:
            cloud.set_service(b, True)
        assert cloud.service(b).in_service

    def test_what_does_not_exist(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        guest = world.boot(a)
        assert cloud.guest(NOBODY) is None
        assert cloud.service("nowhere") is None
        nothing = cloud.part([NOBODY], ["nowhere"])
        assert (nothing.hosts, nothing.instances) == ([], [])
        assert refusal(cloud.migrate, NOBODY, b, "live") == 404
        assert refusal(cloud.migrate, guest, "nowhere", "live") == 400
        assert refusal(cloud.migrate, guest, a, "cold") == 400
        assert refusal(cloud.confirm, guest) == 409
        assert refusal(cloud.set_service, "nowhere", False) == 404
        assert cloud.migrations_of(guest) == []

    def test_a_running_migration_holds_both_hosts_until_it_is_aborted(self, world):
        cloud, (a, b, c, *_) = world.cloud, world.hosts
        guest = world.boot(c, metadata=SLOW)
        on_source, on_destination = held(world, c), held(world, a)
        record = migrate(world, guest, a, until="running")
        assert record.uuid in {each.uuid for each in cloud.migrations_in_flight()}
        assert (cloud.guest(guest).host, cloud.guest(guest).task_state) == (c, "migrating")
        assert held(world, c) == on_source
        assert held(world, a) > on_destination
        assert refusal(cloud.migrate, guest, b, "live") == 409
        cloud.abort(record)
        assert ended(world, record).status == "cancelled"
        assert settled(world, guest) == (c, "active")
        assert world.wait(lambda: held(world, a) == on_destination)
        assert refusal(cloud.abort, record) == 409

    def test_a_host_sends_one_at_a_time_and_only_that_one_can_be_forced(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        first, second = world.boot(a, metadata=SLOW), world.boot(a)
        running = migrate(world, first, b, until="running")
        queued = migrate(world, second, b, until="queued")
        assert refusal(cloud.force_complete, queued) == 400
        cloud.force_complete(running)
        assert [ended(world, each).status for each in (running, queued)] == ["completed"] * 2
        assert settled(world, first) == (b, "active")

    @pytest.mark.parametrize(
        ("failure", "status", "state", "is_explained"),
        [
            ("precheck", "error", "active", True),
            ("rollback", "failed", "active", False),
            ("error", "error", "error", False),
        ],
    )
    def test_a_hypervisor_fails(self, world, failure, status, state, is_explained):
        _, _, c, d, *_ = world.hosts
        guest, before = world.boot(c, metadata={"lab:fail": failure}), held(world, d)
        record = migrate(world, guest, d)
        assert record.status == status
        assert settled(world, guest) == (c, state)
        if is_explained:
            assert "pre-check" in world.wait(lambda: world.cloud.failure_reason(record))
        else:
            assert world.cloud.failure_reason(record) is None
        assert (held(world, d) > before) == (state == "error")  # Then Placement leaks.
        assert guest in {each.instance for each in world.cloud.snapshot().migrations}

    def test_a_stopped_guest_moves_cold_and_waits_for_confirmation(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        guest = world.boot(a)
        cloud.stop(guest)
        assert settled(world, guest) == (a, "stopped")
        assert refusal(cloud.stop, guest) == refusal(cloud.migrate, guest, b, "live") == 409
        before = held(world, a)
        record = migrate(world, guest, b, "cold", until="finished")
        assert (record.kind, record.status, record.user_id) == ("cold", "finished", cloud.user_id)
        assert settled(world, guest) == (b, "resized")
        assert held(world, a) == before
        cloud.confirm(guest)
        assert ended(world, record).status == "confirmed"
        assert world.wait(lambda: settled(world, guest) == (b, "stopped"))
        assert world.wait(lambda: held(world, a) < before)

    def test_a_deleted_guests_records_vanish(self, world):
        cloud, (a, b, *_) = world.cloud, world.hosts
        guest = world.boot(a)
        record = migrate(world, guest, b)
        world.delete(guest)
        assert cloud.guest(guest) is None
        assert cloud.failure_reason(record) is None
        assert cloud.migrations_of(guest) == []

    def test_a_part_has_what_decides_a_move_and_no_more(self, world):
        cloud, (a, b, c, d, *_) = world.cloud, world.hosts
        group = world.anti_affinity_group()
        fellow, named, neighbour = world.boot(c, group=group), world.boot(d), world.boot(b)
        guest = world.boot(a, group=group, hints={"different_host": [named]})
        part, whole = cloud.part([guest], [a, b]), cloud.snapshot()
        on_both = {each.id for each in whole.instances if each.host in (a, b)}
        assert {each.id for each in part.instances} == on_both | {fellow, named}
        assert {guest, neighbour} <= on_both
        assert [set(each.members) for each in part.server_groups] == [{guest, fellow}]
        assert part.hosts[:2] == [each for each in whole.hosts if each.name in (a, b)]
        assert [(each.name, each.memory_mb) for each in part.hosts[2:]] == [(c, 0), (d, 0)]
        assert guests_of(part)[guest] == guests_of(whole)[guest]
