"""The twin's migrations, with what trimtab itself never asks for: no destination, force, resize."""

from collections.abc import Callable
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.cloud.fake.migrations import FakeMigration, Migrations, ScriptedOutcome
from trimtab.cloud.fake.scheduler import NO_VALID_HOST
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import MigrationRecord
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Flavor, Instance, MigrationType, Record, Snapshot, Usage
from trimtab.scheduler.selection import Scheduler, Shortlist, Target

TieBreak = Callable[[list[str]], str]
"""Chooses among the hosts that the weighers like equally."""


class Order(NamedTuple):
    kind: MigrationType
    host: str | None = None
    flavor: str | None = None  # The estate's name for a resize's new flavor.
    forced: bool = False


class EndedMove(Record, frozen=True):
    """A migration that is over, as the state file keeps it."""

    record: MigrationRecord
    reason: str | None = None  # Why it failed.
    flavor: str | None = None  # Only for a resize.


def scheduler_over(fake_state: FakeState, view: Snapshot) -> Scheduler:
    """It knows the flavors and images that no guest has yet."""
    flavors, images = list(fake_state.flavors.values()), list(fake_state.images.values())
    return Scheduler(Cluster(replace(view, flavors=flavors, images=images)))


def no_valid_host(shortlist: Shortlist) -> str:
    return NO_VALID_HOST + shortlist.account()


class Moves(Migrations):
    break_tie: TieBreak
    orders: dict[str, Order]  # By the record's uuid.

    def set_up(self, break_tie: TieBreak) -> None:
        self.break_tie, self.orders = break_tie, {}

    def order(self, guest: Instance, order: Order, user: str) -> None:
        self.begin(guest, order.host or "", order.kind, user)
        self.orders[self.open[guest.id].record.uuid] = order

    def new_flavor(self, passage: FakeMigration) -> str | None:
        order = self.orders.get(passage.record.uuid)
        return order.flavor if order else None

    def history(self) -> list[EndedMove]:
        """A move in flight counts as done if its guest has arrived, and is left out if not."""
        ended = []
        for passage in self.listed.values():
            record = passage.record
            if record.in_flight:
                if self._fake_state.guests[record.instance].host != record.destination:
                    continue
                status = "completed" if record.kind == "live" else "confirmed"
                record = replace(record, status=status)
            ended.append(EndedMove(record, passage.reason, self.new_flavor(passage)))
        return ended

    def restore(self, history: list[EndedMove], last_id: int) -> None:
        """Clients remember the ids, so the records keep theirs, and none is used again."""
        self._count = max(self._count, last_id)
        for move in history:
            record = move.record
            if guest := self._fake_state.guests.get(record.instance):
                self._list(
                    FakeMigration(
                        guest, record.destination or "", ScriptedOutcome(0), record, move.reason
                    )
                )
                if move.flavor:
                    self.orders[record.uuid] = Order("cold", flavor=move.flavor)

    @property
    def last_id(self) -> int:
        return self._count

    def shortlist(self, guest: Instance, order: Order) -> Shortlist:
        fake_state, hosts = self._fake_state, (order.host,) if order.host else ()
        view = fake_state.part([guest.id], [guest.host, *hosts]) if hosts else fake_state.whole()
        scheduler = scheduler_over(fake_state, view)
        mover = replace(guest, flavor=order.flavor or guest.flavor)
        request = scheduler.cluster.request(mover, order.kind)
        shortlist = scheduler.shortlist(request, Target(hosts, forced=order.forced))
        shortlist.stages[0] = shortlist.stages[0]._replace(left=len(fake_state.hosts))
        return shortlist

    def await_confirmation(self, guest: Instance, source: str) -> None:
        """For a cold move that had finished when the snapshot was taken."""
        before = replace(guest, host=source, state="active")
        passage = self._new(before, guest.host, "cold", None)
        passage.record = replace(passage.record, destination=guest.host)
        self._list(passage)
        self._fake_state.claim(guest, source)
        self._fake_state.hand_over(source, guest.id, passage.record.uuid)
        self._save(passage, "finished")

    def forget(self, guest_id: str) -> None:
        for passage in self.of_guest.get(guest_id, ()):
            self._release(passage)
        super().forget(guest_id)

    def _schedule(self, passage: FakeMigration) -> None:
        guest, order = passage.guest, self.orders[passage.record.uuid]
        shortlist = self.shortlist(guest, order)
        if not (winners := shortlist.winners()):
            passage.reason = no_valid_host(shortlist)
            self._fake_state.edit(guest.id, task_state=None)
            self._save(passage, "error")
            return
        passage.destination = self.break_tie([host.name for host in winners])
        if self._breaks_group(passage):
            passage.reason = "Anti-affinity instance group policy was violated"
            self._break(passage)
            return
        self._claim(passage)
        if order.flavor:
            self._fake_state.claim(replace(guest, flavor=order.flavor), passage.destination)

    def _copied(self, passage: FakeMigration) -> None:
        super()._copied(passage)
        if (flavor := self.new_flavor(passage)) and passage.record.status == "finished":
            guest, flavors = passage.guest, self._fake_state.flavors
            usage = _resized(guest.usage, flavors[guest.flavor], flavors[flavor])
            self._fake_state.edit(guest.id, flavor=flavor, usage=usage)

    def _undo(self, passage: FakeMigration, status: str) -> None:
        super()._undo(passage, status)
        self._fake_state.edit(
            passage.guest.id, flavor=passage.guest.flavor, usage=passage.guest.usage
        )


def _resized(usage: Usage, old: Flavor, new: Flavor) -> Usage:
    """The same work, as far as it fits."""

    def cpu(percent: float | None) -> float | None:
        return None if percent is None else min(100.0, percent * old.vcpus / max(new.vcpus, 1))

    def ram(megabytes: float | None) -> float | None:
        return None if megabytes is None else min(megabytes, float(new.ram_mb))

    peaks = cpu(usage.cpu_percent_peak), ram(usage.ram_mb_peak)
    deviations = cpu(usage.cpu_percent_deviation), ram(usage.ram_mb_deviation)
    return Usage(cpu(usage.cpu_percent), ram(usage.ram_mb), *peaks, *deviations)
