"""Everyone else: operators, tenants, and hosts that die."""

from contextlib import suppress

from trimtab.cloud.protocol import Refused
from trimtab.model.snapshot import Instance


class Meddler:
    def __init__(self, rng, fake_cloud, oracle, plan):
        self.rng, self.fake_cloud, self.state, self.oracle = (
            rng,
            fake_cloud,
            fake_cloud.state,
            oracle,
        )
        self._moves, self._booted = plan.moves, 0

    def begin(self, times, within):
        for _ in range(times):
            self.fake_cloud.events.after(self.rng.uniform(0, within), self._act)

    def spoil(self, hosts):
        """Boot a guest on a host that is to be emptied, and kill a host that the plan uses."""
        rng, guests = self.rng, list(self.state.guests.values())
        if hosts and rng.random() < 0.4:
            like, host = rng.choice(guests), rng.choice(hosts)
            self.fake_cloud.events.after(rng.uniform(0, 60), lambda: self._boot(like, host))
        if self._moves and rng.random() < 0.3:
            move = rng.choice(self._moves)
            dying = rng.choice([move.source, move.destination])
            self.fake_cloud.events.after(rng.uniform(0, 60), lambda: self._kill_host(None, dying))

    def _act(self):
        deeds = [self._move] * 4 + [self._copy_a_move, self._boot, self._boot, self._delete]
        deeds += [self._lock, self._start, self._disable, self._kill_host, self._abort]
        deeds += [self._force_complete] * 2
        guest = self.rng.choice(list(self.state.guests.values()))
        with suppress(Refused):
            self.rng.choice(deeds)(guest, self.rng.choice(list(self.state.hosts)))

    def _move(self, guest, host, kind=None, user=None):
        """Some use the applier's own account. Those never ask for what it asks for."""
        is_planned = any((m.instance, m.destination) == (guest.id, host) for m in self._moves)
        is_planned |= all(move.instance != guest.id for move in self._moves)
        user = "other" if is_planned else self.rng.choice(["other", self.fake_cloud.user_id])
        kind = kind or ("cold" if guest.state == "stopped" else self.rng.choice(["live", "cold"]))
        self.fake_cloud.migrate(guest.id, host, kind, user)
        self.oracle.meddled("a migration", guest.id, guest.host, host)
        migration = self.fake_cloud.migrations.open[guest.id]
        self.fake_cloud.events.after(self.rng.uniform(30, 300), lambda: self._settle(migration))

    def _copy_a_move(self, _guest, _host):
        move = self.rng.choice(self._moves or [None])
        if move and (guest := self.state.guests.get(move.instance)):
            self._move(guest, move.destination, move.migration_type)

    def _settle(self, migration):
        guest = migration.guest
        if migration.record.status == "finished" and guest.id in self.state.guests:
            self.rng.choice([self.fake_cloud.confirm, self.fake_cloud.revert])(guest.id)
            self.oracle.meddled("a migration", guest.id, guest.host, migration.destination)

    def _boot(self, like, host):
        self._booted += 1
        hints = {"different_host": [like.id]} if self.rng.random() < 0.5 else {}
        guest = Instance(f"new{self._booted}", host, like.flavor, scheduler_hints=hints)
        held = sum(each["MEMORY_MB"] for each in self.state.allocations[host].values())
        if held + self.state.flavors[like.flavor].ram_mb <= self.state.hosts[host].memory_mb:
            self.state.add(guest)
            self.oracle.seen["boot"] += 1
            self.oracle.meddled(guest.id, host)

    def _delete(self, guest, _host):
        self.fake_cloud.delete(guest.id)
        self.oracle.meddled(guest.id, guest.host)

    def _lock(self, guest, _host):
        self.state.edit(guest.id, locked=True)
        self.oracle.meddled(guest.id)

    def _start(self, _guest, _host):
        if stopped := [each.id for each in self.state.guests.values() if each.state == "stopped"]:
            self.fake_cloud.start(guest_id := self.rng.choice(stopped))
            self.oracle.meddled(guest_id)

    def _disable(self, _guest, host):
        self.fake_cloud.set_service(host, False, "maintenance")
        self.oracle.meddled(host)

    def _kill_host(self, _guest, host):
        self.fake_cloud.set_up(host, False)
        self.oracle.seen["dead host"] += 1
        self.oracle.meddled(host)
        self.fake_cloud.events.after(
            self.rng.uniform(20, 600), lambda: self.fake_cloud.set_up(host, True)
        )

    def _abort(self, _guest, _host):
        if records := self.fake_cloud.migrations_in_flight():
            self.fake_cloud.abort(self.rng.choice(records))

    def _force_complete(self, _guest, _host):
        if records := self.fake_cloud.migrations_in_flight():
            self.fake_cloud.force_complete(self.rng.choice(records))
