"""Judge the applier by the fake cloud's true state. It uses none of trimtab's filters or checks."""

import math
from collections import Counter, defaultdict

from tests.simulation.aims import OURS, unmet
from tests.simulation.scenes import HOST_GIB, POOL
from trimtab.applier.journal import Intent
from trimtab.applier.outcomes import succeeded
from trimtab.cloud.fake.copying import SAVED_EVERY

UNKNOWABLE = 8.0  # Seconds. What others did this recently, a client may not have seen.
ARRIVED = ("completed", "confirmed")


class Violation(BaseException):
    """Not an Exception, so that the applier cannot swallow it."""


class Oracle:
    def __init__(self, fake_cloud, plan, options):
        self.fake_cloud, self.state = fake_cloud, fake_cloud.state
        self.limits, self.options = plan.rules.limits, options
        self.planned_states = {guest.id: guest.state for guest in self.state.guests.values()}
        self.tasks = {}
        self.migrations = defaultdict(list)  # By action: the migrations that Nova began for it.
        self.reported = {}
        self.aborted = set()  # The migrations for which the applier asked that.
        self.meddling = []  # (when, the names of the guests and hosts touched)
        self.interrupted = False
        self.seen = Counter()  # So that tests can show that the schedules reach each case.

    @property
    def now(self):
        return self.fake_cloud.events.elapsed

    def require(self, holds, kind, detail=""):
        if not holds:
            raise Violation(f"{kind}: {detail} (at {self.now:.1f} s)")

    def meddled(self, *names):
        self.meddling.append((self.now, set(names)))

    # Requests, as they leave the applier

    def migrate(self, journal, guest_id, host, kind):
        """The action that asks."""
        intent = journal[-1] if journal else None
        self.require(isinstance(intent, Intent), "unjournalled", guest_id)
        task = self.tasks[intent.action]
        move = task.inputs
        self.require(
            (guest_id, host, kind)
            == (move.resource_id, move.destination_node or host, move.migration_type),
            "unplanned",
            task.id,
        )
        self.require(not self.interrupted, "started after Ctrl-C", task.id)
        for parent in task.parents:
            self.require(self.reported.get(parent) in ("done", "already"), "parent", task.id)
        self.first_request(task.id)
        self.require(not self._broke_a_guest(), "started after ERROR", task.id)
        self._limits(self._ours(), move.source_node, host, task.id)
        if not self._was_just_touched("a migration", move.source_node, host):
            self._limits(self.fake_cloud.migrations.open.values(), move.source_node, host, task.id)
        tied = self._tied_to(guest_id)
        if self._was_just_touched(guest_id, move.source_node, host, *tied):
            self.seen["excused"] += 1
        else:
            self.seen["judged"] += 1
            self._rules(task, self.state.guests.get(guest_id), host, tied)
        return task.id

    def first_request(self, ident):
        """A second is right only if a scheduler that may have been stale refused the first."""
        for migration in self.migrations[ident]:
            was_refused = migration.record.status == "error" and not migration.record.destination
            self.require(
                was_refused and self._tied_to(migration.guest.id), "requested twice", ident
            )
            self.seen["retried"] += 1

    def confirm(self, guest_id):
        if (
            migration := self.fake_cloud.migrations.open.get(guest_id)
        ) and migration not in self._ours():
            self.require(self._was_just_touched(guest_id), "confirmed another's", guest_id)

    def set_service(self, host, enabled, _reason=None):
        if enabled and not self._was_just_touched(host):
            self.require(self.state.hosts[host].state == "up", "enabled a dead host", host)

    def cut_short(self, request, record):
        migration = self.fake_cloud.migrations.listed.get(record.uuid)
        if migration and migration.record.in_flight:
            self.require(migration in self._ours(), "aborted another's", record.instance)
            age = (self.fake_cloud.now() - record.created_at).total_seconds()
            is_counted = migration.outcome.has_counts and migration.running_since
            is_stalled = is_counted and age > self.options.stall_timeout
            is_late = age > self.options.deadline
            self.require(is_late or is_stalled, "aborted early", record.instance)
            self.seen["overdue" if is_late else "stopped early"] += 1
            quiet = (self.fake_cloud.now() - migration.record.changed_at).total_seconds()
            if quiet > UNKNOWABLE and not migration.is_ending:
                self.require("post-copy" not in migration.record.status, "cut post-copy short")
                is_up = self.state.hosts[migration.guest.host].state == "up"
                gains = is_counted and is_up and math.isfinite(migration.outcome.seconds)
                self.require(not gains, "cut a gaining copy short", record.instance)
            if request == "abort":
                self.aborted.add(migration)

    def reset_state(self, guest_id):
        self.require(self.options.reset_state_after_abort, "reset unasked", guest_id)
        if guest_id in self.state.guests and not self._was_just_touched(guest_id):
            last = self.fake_cloud.migrations.of_guest[guest_id][-1]
            self.require(last in self.aborted, "reset another's ERROR", guest_id)
            is_whole = self.fake_cloud.is_running(guest_id)
            self.require(is_whole or self._was_just_touched(last.guest.host), "reset a dead guest")
            self.seen["reset"] += 1

    def _limits(self, migrations, source, host, ident):
        busy = [each for each in migrations if each.record.status not in ("finished", "confirming")]
        busy = [each for each in busy if each.record.in_flight and not each.is_ending]
        leaving = sum(each.guest.host == source for each in busy)
        arriving = sum(each.destination == host for each in busy)
        self.require(len(busy) < self.options.most_at_once("migrate"), "limit", ident)
        self.require(leaving < self.limits.leaving, "limit", f"{ident} from {source}")
        self.require(arriving < self.limits.arriving, "limit", f"{ident} to {host}")

    def _rules(self, task, guest, host, tied):
        def rule(holds, name):
            self.require(holds, "rule", f"{task.id} to {host} breaks: {name}")

        state, in_flight = self.state, self.fake_cloud.migrations.open
        rule(guest and guest.host == task.inputs.source_node, "the source")
        rule(not guest.locked, "the lock")
        was_started = (self.planned_states[guest.id], guest.state) == ("stopped", "active")
        rule(not (was_started and task.inputs.migration_type == "cold"), "no reboot unasked")
        rule(state.hosts[host].status == "enabled", "a disabled host")
        rule(
            state.hosts[host].state == state.hosts[guest.host].state == "up",
            "a host is down",
        )
        rule(self._says(host, "availability_zone") == self._says(guest.host), "the zone")
        flavor = state.flavors[guest.flavor]
        rule(flavor.extra_specs.get(POOL) in (None, self._says(host, "pool")), "the pool")
        held = sum(each["MEMORY_MB"] for each in state.allocations[host].values())
        rule(held + flavor.ram_mb <= HOST_GIB * 1024, "the RAM")
        self.require(not tied & in_flight.keys(), "partner moving", task.id)
        there, group = state.ids_on[host], state.group_of(guest.id)
        if group and group.policy == "anti-affinity":
            rule(not there.intersection(group.members), "anti-affinity")
        rule(not there.intersection(guest.hint("different_host")), "its different_host")
        for other in there:
            rule(guest.id not in state.guests[other].hint("different_host"), "another's hint")
        rule(
            not guest.hint("same_host") or there.intersection(guest.hint("same_host")), "same_host"
        )

    # The report

    def result(self, ident, status):
        if self.reported.get(ident) == status in ("done", "already", "failed"):
            return  # A run that resumes repeats what the journal holds.
        self.reported[ident] = status
        self.seen[status] += 1
        task = self.tasks[ident]
        guest = self.state.guests.get(task.inputs.resource_id)
        if task.kind == "migrate" and guest:
            self._migration_result(task, guest, status)
        elif task.kind == "stop" and guest and status in ("done", "already"):
            was_touched = any(guest.id in names for _, names in self.meddling)
            self.require(guest.state == "stopped" or was_touched, "report", ident)

    def progress(self, ident, progress):
        """The time left is right, but for the age of the counts."""
        self.require(0 <= progress.percent < 100, "progress", f"{ident}: {progress}")
        if progress.seconds_left is None or not self.migrations[ident]:
            return
        migration = self.migrations[ident][-1]
        if migration.running_since and math.isfinite(migration.outcome.seconds):
            ran = (self.fake_cloud.now() - migration.running_since).total_seconds()
            error = progress.seconds_left - (migration.outcome.seconds - ran)
            self.require(-1 <= error <= SAVED_EVERY + UNKNOWABLE, "time left", f"{ident}: {error}")
            self.seen["time left"] += 1

    def advice(self, ident, message):
        """A guest that post-copy has lost is never said to run."""
        if migrations := self.migrations[ident]:
            is_said_to_run = "it still runs there" in message
            self.require(not (is_said_to_run and migrations[-1].has_lost_guest), "advice", message)
            self.seen["runs in ERROR"] += is_said_to_run
            self.seen["post-copy"] += "finished by post-copy" in message
            self.seen["lost in post-copy"] += migrations[-1].has_lost_guest

    def verdict(self, wish, job, outcomes, is_calm):
        """Reported success means that the plan's aim holds in the cloud."""
        self.fake_cloud.now()
        wrong = list(unmet(wish, self.state, self._was_just_touched))
        if job.succeeded(outcomes):
            self.require(not wrong, "false success", f"{wish.kind}: {wrong}")
            self.seen[f"{wish.kind} succeeded"] += 1
        else:
            is_expected = wrong or not is_calm
            self.require(is_expected, "false failure", f"{wish.kind}: {job.review.faults}")
            self.seen[f"{wish.kind} failed"] += 1
            self.seen["failed with every action done"] += bool(wrong) and succeeded(outcomes)
        self._disabled_hosts(wish, job.review)

    def _disabled_hosts(self, wish, review):
        listed = {each.host: each for each in review.disabled_hosts}
        self.seen["enabled again"] += len(review.enabled_again)
        for name in wish.empty:
            host = self.state.hosts[name]
            if host.disabled_reason not in OURS:
                continue
            self.require(name in listed, "disabled in silence", name)
            is_excused = listed[name].is_down is not False or review.notes
            if wish.kind == "consolidation" and not is_excused:
                self.require(name not in review.guests_left, "disabled in vain", name)

    def _migration_result(self, task, guest, status):
        migrations = self.migrations[task.id]
        last = migrations[-1].record if migrations else None
        said = f"{task.id} is reported {status}, and its record is {last and last.status}"
        was_touched = any(guest.id in names for _, names in self.meddling)
        if status == "done":
            self.require(last and last.status in ARRIVED, "report", said)
            self.require(guest.host == last.destination or was_touched, "report", said)
        elif status != "in_flight":
            self.require(not last or not (last.in_flight or last.status in ARRIVED), "report", said)
        if status == "done" and migrations[-1].outcome.seconds == 400:
            self.seen["slow copy"] += 1
        if status == "already":
            self.require(guest.host != task.inputs.source_node or was_touched, "report", said)

    def after_step(self):
        """Whoever moved what, the cloud's hard rules hold."""
        state = self.state
        for group in state.groups.values():
            hosts = [state.guests[member].host for member in group.members]
            is_apart = group.policy != "anti-affinity" or len(set(hosts)) == len(hosts)
            self.require(is_apart, "rule", f"{group.id} shares a host")

    def _ours(self):
        ours = [each for migrations in self.migrations.values() for each in migrations]
        return [each for each in ours if each.guest.id in self.state.guests]

    def _broke_a_guest(self):
        """One of our migrations left ERROR, long enough ago to be seen."""
        return any(
            each.record.status == "error"
            and self.state.guests[each.guest.id].state == "error"
            and each is self.fake_cloud.migrations.of_guest[each.guest.id][-1]
            and self.reported.get(ident) != "in_flight"
            and (self.fake_cloud.now() - each.record.changed_at).total_seconds() > UNKNOWABLE
            for ident, migrations in self.migrations.items()
            for each in migrations
            if each.guest.id in self.state.guests
        )

    def _tied_to(self, guest_id):
        def names(guest):
            return {*guest.hint("different_host"), *guest.hint("same_host")}

        guests, group = self.state.guests, self.state.group_of(guest_id)
        tied = {other.id for other in guests.values() if guest_id in names(other)}
        tied |= names(guests[guest_id]) if guest_id in guests else set()
        return tied.union(group.members if group else ()) - {guest_id}

    def _says(self, host, key="availability_zone"):
        own = [each.metadata for each in self.state.aggregates if host in each.hosts]
        return next((metadata[key] for metadata in own if key in metadata), "")

    def _was_just_touched(self, *names):
        recent = (touched for at, touched in self.meddling if self.now - at <= UNKNOWABLE)
        return any(touched.intersection(names) for touched in recent)
