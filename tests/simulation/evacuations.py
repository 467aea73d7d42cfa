"""One seeded evacuation of dead hosts, with the faults of a `Schedule` and meddlers of its own."""

import random
from contextlib import suppress
from datetime import timedelta

from msgspec.structs import replace

from tests.simulation.oracle import Oracle
from tests.simulation.scenes import HOST_GIB, POOL, cloud_for
from tests.simulation.schedule import LONGEST, Schedule, _Journal
from trimtab.applier.journal import Intent
from trimtab.cloud.fake.clock import FakeClock
from trimtab.cloud.fake.cloud import FakeCloud
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import Refused
from trimtab.config.settings import ApplierOptions
from trimtab.maintenance.evacuation import plan_evacuation

MEDDLING = ("rival", "returns", "unforced", "disabled", "second death", "deleted", "reboot", "boot")


class EvacuationSchedule(Schedule):
    """`wish` has the dead hosts."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.is_calm, snapshot = seed % 3 == 0, cloud_for(rng)
        self.wish = rng.sample([host.name for host in snapshot.hosts], rng.choice([1, 1, 2]))
        self.options = ApplierOptions(
            parallelization={"evacuate": rng.choice([1, 3, 10])}, max_plan_age=LONGEST
        )
        self.crashes, self.wire, self.stale = (rng.choice([0, p]) for p in (0.03, 0.3, 0.3))
        self.bad_luck = 0 if self.is_calm else rng.choice([0, 0.3])
        self.clock, self.journal = FakeClock(), _Journal(self._maybe_crash)
        self.fake_cloud = cloud = FakeCloud(snapshot, self.clock, self._draw_outcome)
        for host in self.wish:
            cloud.force_down(host)
            is_alive = not self.is_calm and rng.random() < 0.1
            cloud.heard_until[host] = cloud.now() + timedelta(days=is_alive)
        self.plan = replace(plan_evacuation(cloud.snapshot(), self.wish), created_at=None)
        self.oracle = EvacuationOracle(cloud, self.plan, self.options)
        self.seen, self._replies, self._outage, self.job = self.oracle.seen, {}, (0, 0), None
        for _ in range(0 if self.is_calm else rng.choice([0, 2, 5])):
            cloud.events.after(rng.uniform(0, 120), self._meddle)
        if not self.is_calm and rng.random() < 0.15:
            cloud.events.after(rng.uniform(0, 100), self._interrupt)
        if rng.random() < 0.3:
            self._outage = (begins := rng.uniform(1, 100), begins + rng.uniform(5, 400))

    def _draw_outcome(self, _guest, _flavor):
        fails = self.rng.random() < self.bad_luck
        failure = self.rng.choice(["precheck", "error"]) if fails else None
        return ScriptedOutcome(self.rng.uniform(4, 60), failure)

    def _meddle(self):
        rng, cloud, state = self.rng, self.fake_cloud, self.fake_cloud.state
        what, dead = rng.choice(MEDDLING), rng.choice(self.wish)
        other = rng.choice([name for name in state.hosts if name not in self.wish])
        idle = sorted(state.ids_on[dead] - cloud.migrations.open.keys())
        guest = state.guests[rng.choice(idle)] if idle else None
        self.seen[what] += 1
        if what in ("returns", "unforced"):
            cloud.set_up(dead, what == "returns")
            self.oracle.meddled(dead)
        elif what == "disabled":
            cloud.set_service(other, False)
            self.oracle.meddled(other)
        elif what == "second death":
            cloud.set_up(other, False)
            self.oracle.meddled(other)
        elif guest:
            self.oracle.meddled(guest.id, other)
            if what == "deleted":
                cloud.delete(guest.id)
            elif what == "reboot":
                state.edit(guest.id, task_state="rebooting_hard")
            elif what == "boot":
                state.add(replace(guest, id=f"new-{len(self.oracle.meddling)}", host=other))
            elif not state.group_of(guest.id):  # As Masakari would.
                with suppress(Refused):
                    cloud.evacuations.begin(guest, other, "rival", stop=rng.random() < 0.5)

    def _request(self, name, args, call):
        try:
            return super()._request(name, args, call)
        except Refused as refusal:  # Nova has no passing conflict for an evacuation.
            raise Refused("not now", 429) if str(refusal) == "not now" else refusal from None

    def _watched(self, name, args, call):
        self.oracle.require(name == "evacuate", "unplanned", name)
        ident = self.oracle.evacuate(self.journal, *args)

        def deliver():
            self.oracle.require(not self.oracle.migrations[ident], "requested twice", ident)
            call()
            self.oracle.migrations[ident].append(self.fake_cloud.migrations.open[args[0]])

        return deliver


class EvacuationOracle(Oracle):
    def evacuate(self, journal, guest_id, host):
        """The action that asks."""
        self.require(isinstance(journal[-1], Intent), "unjournalled", guest_id)
        task, state = self.tasks[journal[-1].action], self.state
        asked, source = task.inputs, state.hosts[task.inputs.source_node]
        is_planned = (guest_id, host) == (asked.resource_id, asked.destination_node)
        self.require(is_planned, "unplanned", task.id)
        self.require(not self.migrations[task.id], "requested twice", task.id)
        self.require(not self.interrupted, "started after Ctrl-C", task.id)
        silent = self.fake_cloud.now() - self.fake_cloud.heard_until[source.name]
        is_fenced = source.forced_down and silent.total_seconds() >= self.options.fence_silence
        self.require(is_fenced or self._was_just_touched(source.name), "not fenced", task.id)
        if self._was_just_touched(guest_id, host):
            return task.id
        guest, in_flight = state.guests.get(guest_id), self.fake_cloud.migrations.open
        self.require(guest and guest.host == source.name, "not there", task.id)
        self.require(guest_id not in in_flight, "beside another's", task.id)
        self.require(not self._tied_to(guest_id) & in_flight.keys(), "partner moving", task.id)
        flavor, there = state.flavors[guest.flavor], state.ids_on[host]
        held = sum(each["MEMORY_MB"] for each in state.allocations[host].values())
        rules = {
            "service": state.hosts[host].in_service,
            "RAM": held + flavor.ram_mb <= HOST_GIB * 1024,
            "pool": flavor.extra_specs.get(POOL) in (None, self._says(host, "pool")),
            "different_host": there.isdisjoint(guest.hint("different_host")),
            "same_host": not guest.hint("same_host") or there.intersection(guest.hint("same_host")),
            "stays stopped": self.planned_states[guest_id] != "stopped" or guest.state == "stopped",
        }
        for name, holds in rules.items():
            self.require(holds, "rule", f"{task.id} to {host} breaks: {name}")
        self.seen["judged"] += 1
        return task.id

    def result(self, ident, status):
        self.reported[ident] = status
        self.seen[status] += 1
        if self.tasks[ident].inputs.resource_id in self.state.guests and status != "in_flight":
            ours = [each.record for each in self.migrations[ident]]
            has_arrived = any(record.status in ("done", "completed") for record in ours)
            self.require(has_arrived == (status == "done"), "report", f"{ident} is {status}")
            self.require(not any(record.in_flight for record in ours), "report", f"{ident} goes on")

    def verdict(self, dead, job, outcomes, is_calm):
        self.fake_cloud.now()
        guests = [each for each in self.state.guests.values() if each.id in self.planned_states]
        settled = [guest for guest in guests if not self._was_just_touched(guest.id)]
        left = {guest.id for guest in settled if guest.host in dead}
        changed = [guest.id for guest in settled if guest.state != self.planned_states[guest.id]]
        if job.succeeded(outcomes):
            self.require(not left and not changed, "false success", f"{left} {changed}")
            self.seen["succeeded"] += 1
            return
        self.require(left or not is_calm, "false failure", job.review.faults)
        named = {ident for ids in job.review.guests_left.values() for ident in ids}
        is_unread = any("not known" in fault for fault in job.review.faults)
        self.require(left <= named or is_unread, "left in silence", left - named)
        self.seen["left behind"] += bool(left)
        self.seen["host alive"] += any("still reports" in str(e.reason) for e in outcomes.values())
