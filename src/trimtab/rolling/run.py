"""The loop of `trimtab maintain`: read the cloud, plan a batch, drain it and patch its hosts."""

from collections import Counter
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from math import inf

from trimtab.applier.journal_file import FileLock
from trimtab.cloud.client.watchdog import Watchdog
from trimtab.errors import TrimtabError
from trimtab.maintenance.batches import Batch, BatchPlanner, Standing
from trimtab.maintenance.terms_wait import wait_for_terms
from trimtab.model.plan import Unresolved
from trimtab.model.power import FREED, is_disabled_for
from trimtab.model.snapshot import Snapshot
from trimtab.rolling.context import Context
from trimtab.rolling.draining import Drainer
from trimtab.rolling.host_steps import HostSteps
from trimtab.rolling.report import Report, report_of
from trimtab.rolling.resuming import forget_order, left_by_earlier_runs
from trimtab.rolling.state import HostRecord
from trimtab.rolling.waiting import MaintenanceError, Step, together
from trimtab.text import counted, listed

MOST_TRIES = 3  # Batches that one host may be in.
MOST_WAITS, WAIT = 4, 30.0  # For Nova to finish with a blocked host, and seconds for each.
INTERRUPTED = "the run was interrupted"


def standing_of(context: Context, given_up: Iterable[str] = ()) -> Standing:
    """A host whose hook has succeeded, or is running, counts as finished."""
    records, order, left_out = context.state.hosts, context.order, set(given_up)
    past = {n for n, r in records.items() if r.stage != "draining" and r.hook == order.hook_digest}
    return Standing(
        waiting=[name for name in order.hosts if name not in past and name not in left_out],
        finished=[name for name in order.hosts if name in past],
        draining={
            name
            for name, record in records.items()
            if record.may_be_released and record.reason and not record.earlier_reason
        },
        stopped={ident for record in records.values() for ident in record.stopped},
    )


class MaintenanceRun:
    """One run of a maintenance. It runs once, in one thread."""

    def __init__(
        self,
        context: Context,
        read: Callable[[], Snapshot],
        watchdog: Watchdog | None = None,
        lock: FileLock | None = None,
    ) -> None:
        """`read` gives a fresh reading of the whole cloud. `lock` is the cloud's, and is held."""
        self._lock = lock
        self._context, self._read, self._records = context, read, context.state.hosts
        self._drainer = Drainer(context, watchdog)
        self._causes: dict[str, str] = {}  # For each host that this run has given up.
        self._unresolved: list[Unresolved] = []
        self._tries: Counter[str] = Counter()
        self._put_off: set[str] = set()
        self._batches = self._fruitless = self._waits = self._interrupts = 0

    def interrupt(self) -> None:
        """Start no new move or hook. Safe in a signal handler."""
        self._interrupts += 1
        self._context.stopping = self._context.stopping or INTERRUPTED
        self._drainer.interrupt()

    def run(self) -> Report:
        """KeyboardInterrupt ends it at once. Raises InputError if nothing can be written down."""
        context = self._context
        context.save()
        if earlier := [
            n for n in standing_of(context).finished if self._records[n].stage != "hook"
        ]:
            context.note(f"The hook ran on {listed(earlier)} in an earlier run, not in this one.")
        if left := left_by_earlier_runs(context.state, context.order):
            context.note(
                f"An earlier run has not finished {listed(left)}. Until then, trimtab remembers "
                "the patched hosts, and does not run this hook on them again without --start-over."
            )
        try:
            self._stopping_on_error(self._work)
            if self._interrupts < 2:  # The applier keeps a KeyboardInterrupt to itself.
                self._stopping_on_error(lambda: self._release(self._releasable()))
        except KeyboardInterrupt:
            context.stopping = context.stopping or INTERRUPTED
        return report_of(context, self._causes, self._unresolved, self._drainer.moves)

    def forget(self) -> None:
        """After a run that succeeded: let the same command start anew, unless hosts are left."""
        context = self._context
        if not left_by_earlier_runs(context.state, context.order):
            forget_order(context.state, context.order)
            context.save()

    def _stopping_on_error(self, work: Callable[[], None]) -> None:
        try:
            work()
        except TrimtabError as error:
            if self._context.stopping:
                self._context.note(f"Also: {error}.")
            self._context.stopping = self._context.stopping or str(error)

    def _work(self) -> None:
        self._drainer.follow_up()
        begun = [name for name in self._context.order.hosts if name in self._records]
        self._each([n for n in begun if self._records[n].stage != "done"], HostSteps.resume)
        while not self._context.stopping and self._next_batch():
            pass

    def _next_batch(self) -> bool:
        """False once there is nothing more to do."""
        context = self._context
        snapshot = context.wait.run(context.wait.read(self._read))
        standing = standing_of(context, self._causes)
        # A disabled host is one that a person knows of.
        down = {h.name for h in snapshot.hosts if (h.status, h.state) == ("enabled", "down")}
        if lost := [name for name in standing.finished if name in down]:
            raise MaintenanceError(
                f"Nova shows {listed(lost)} as down after the hook. Repair or disable it"
            )
        if not standing.waiting:
            return False
        planner = BatchPlanner(snapshot, context.order.rules, standing)
        begun = {name: self._records[name] for name in standing.waiting if name in self._records}
        changed = [name for name, record in begun.items() if not record.may_be_released]
        urgent = changed or [name for name, record in begun.items() if record.stopped]
        batch = planner.batch_among(urgent) if urgent else planner.next_batch(self._put_off)
        if idle := [name for name in self._releasable() if not batch or name not in batch.hosts]:
            self._release(idle)
        elif batch:
            self._run_batch(batch, snapshot)
        elif self._waits < MOST_WAITS and planner.may_change_soon(urgent or standing.waiting):
            self._waits += 1
            context.tell(None, "waiting for Nova to finish its work on the hosts that are left")
            context.wait.run(context.wait.pause(WAIT))
        elif not urgent and (wait := wait_for_terms(snapshot, context.order.rules, standing)):
            context.tell(None, f"waiting for tenants' terms until {wait.in_words}")
            self._put_off.clear()
            context.wait.run(self._unlocked_pause(wait.seconds))
        else:
            self._give_up(snapshot, standing._replace(waiting=changed or standing.waiting))
            if changed:
                raise MaintenanceError(f"the hook must run again on {listed(changed)}, and cannot")
            return False
        return True

    def _unlocked_pause(self, seconds: float) -> Step[None]:
        """A wait may take days, and an evacuation cannot wait. The next batch reads the cloud."""
        context, lock = self._context, self._lock
        if lock:
            lock.release()
        yield from context.wait.pause(seconds, lambda: bool(context.stopping))
        if lock and not (context.stopping or lock.try_acquire()):
            context.tell(None, "waiting for a `trimtab apply` on this machine to end")
            yield from context.wait.pause(inf, lambda: bool(context.stopping) or lock.try_acquire())

    def _run_batch(self, batch: Batch, snapshot: Snapshot) -> None:
        context = self._context
        if context.stopping:  # Planning takes a while.
            return
        self._batches += 1
        done = f"{len(standing_of(context).finished):,} of {len(context.order.hosts):,} patched"
        moves = counted(len(batch.plan.moves), "move")
        context.tell(None, f"batch {self._batches}: {', '.join(batch.hosts)} ({moves}; {done})")
        if batch.loses_failover:
            context.note("The cloud lacked failover for some hosts, and had less during a batch.")
        self._claim(batch, snapshot)
        self._drainer.drain(batch.plan)
        if context.stopping:
            return
        steps = self._each(batch.hosts, lambda host: host.patch(batch))
        unready = {name: each.obstacle for name, each in steps.items() if each.obstacle}
        for name, obstacle in unready.items():
            self._try_later(name, obstacle)
        self._fruitless = self._fruitless + 1 if len(unready) == len(steps) else 0
        if self._fruitless >= MOST_TRIES * context.settings.applier.max_failures:
            raise MaintenanceError(f"{self._fruitless} batches in a row emptied no host")

    def _claim(self, batch: Batch, snapshot: Snapshot) -> None:
        """Write down which hosts the run disables, and so may enable."""
        context, now = self._context, snapshot.taken_at or datetime.now(UTC)
        reason, freed = context.order.rules.typed().disabled_reason, []
        for host in (host for host in snapshot.hosts if host.name in batch.hosts):
            record = self._records.setdefault(host.name, HostRecord(stage="draining", at=now))
            record.at = now
            if host.status == "enabled":
                record.reason, record.earlier_reason = reason, None
            elif is_disabled_for(host, FREED):  # With that reason, it may be switched off.
                record.reason, record.earlier_reason = reason, FREED
                freed.append(host.name)
        context.save()
        context.wait.run(together(HostSteps(context, n).set_reason(reason, FREED) for n in freed))

    def _try_later(self, name: str, obstacle: str) -> None:
        self._tries[name] += 1
        self._context.tell(name, f"not ready for the hook: {obstacle}")
        if self._tries[name] < MOST_TRIES:
            return
        failure = self._drainer.failures.get(name)
        cause = f"after {MOST_TRIES} tries, {obstacle}" + (
            f". This move did not succeed: {failure}" if failure else ""
        )
        if self._records[name].may_be_released:
            self._release([name])
        else:
            self._context.stopping = self._context.stopping or cause
        self._causes[name] = cause

    def _give_up(self, snapshot: Snapshot, standing: Standing) -> None:
        self._unresolved = BatchPlanner(snapshot, self._context.order.rules, standing).blockers()
        self._causes |= dict.fromkeys(standing.waiting, "it is blocked")

    def _releasable(self) -> list[str]:
        return [n for n, r in self._records.items() if r.may_be_released and n not in self._causes]

    def _release(self, names: list[str]) -> None:
        self._each(names, HostSteps.release)
        for name in self._records.keys() & names:
            self._causes.setdefault(name, "it went down before its hook")

    def _each(
        self, names: list[str], step: Callable[[HostSteps], Step[None]]
    ) -> dict[str, HostSteps]:
        steps = {name: HostSteps(self._context, name) for name in names}
        try:
            self._context.wait.run(self._heeding_interrupts(together(map(step, steps.values()))))
        finally:
            self._causes |= {name: each.failure for name, each in steps.items() if each.failure}
        return steps

    def _heeding_interrupts(self, step: Step[None]) -> Step[None]:
        """Say that an interrupt was heard, which a signal handler cannot do safely."""
        heard = self._interrupts
        for _ in step:
            if self._interrupts > heard:
                heard = self._interrupts
                self._context.tell(None, "stopping once these hosts are back; Ctrl-C again leaves")
            yield
