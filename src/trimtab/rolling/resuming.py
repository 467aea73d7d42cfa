"""Decide what a new run takes over from the record of an earlier one."""

from collections.abc import Container
from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot, in_utc
from trimtab.rolling.context import Order
from trimtab.rolling.state import Begun, State
from trimtab.text import counted, listed

KEPT_WITHOUT_ASKING = timedelta(days=3)
_ANOTHER_HOOK = "another"  # A digest that no hook has.

Earlier = Literal["resume", "start_over"] | None


def take_over(state: State, order: Order, snapshot: Snapshot, choice: Earlier) -> list[str]:
    """Fit the state to the order, in memory. Returns sentences for the operator.

    Raises InputError if the record is so old that it may be of another maintenance, or if
    the order would enable a host that has not passed its check.
    """
    _drop_started_guests(state, order, snapshot)
    hosts, wanted = {host.name: host for host in snapshot.hosts}, set(order.hosts)
    for name, record in list(state.hosts.items()):
        host, is_open = hosts.get(name), record.stage in ("draining", "patched")
        if not host:
            del state.hosts[name]
        elif is_open and host.in_service and not (record.stopped or record.locked):
            record.awaits_check = False
            if name not in wanted:  # A person has dealt with it.
                del state.hosts[name]
            elif record.stage == "draining":
                record.hook = None
    _require_check(state, order)
    _drop_finished_hosts(state, order, snapshot.taken_at, choice)
    _note_order(state, order, hosts, choice)
    had = {n: r for n, r in state.hosts.items() if n in wanted and r.stage != "draining"}
    same = [name for name in had if had[name].hook == order.hook_digest and choice != "start_over"]
    for name in had.keys() - same:
        had[name].hook = _ANOTHER_HOOK
        if had[name].stage == "done":
            del state.hosts[name]
    sentences = []
    if same:
        times = {name: in_utc(had[name].at) for name in same}
        if not choice and (old := _before_a_pause(times, snapshot.taken_at)):
            raise InputError(
                f"{_story(old)} Give --resume to carry on, or --start-over to patch all."
            )
        sentences.append(f"{_story(times)} This run carries on. --start-over would patch all.")
    if choice != "start_over" and (others := [name for name in had if name not in same]):
        sentences.append(
            f"An earlier run had another hook. This hook runs on {listed(others)} too."
        )
    return sentences


def left_by_earlier_runs(state: State, order: Order) -> list[str]:
    """The unpatched hosts that the order leaves out of a run that it carries on."""
    done = {name for name, record in state.hosts.items() if record.stage == "done"}
    named = {name for run in state.begun if _carries_on(order, run) for name in run.hosts}
    return sorted(named - done - set(order.hosts))


def forget_order(state: State, order: Order) -> None:
    """Let the same command start anew, once no host is left.

    If it finished a run of more hosts, that run's own command may still come, and must repeat none.
    """
    named = {name for run in state.begun if _carries_on(order, run) for name in run.hosts}
    state.begun = [run for run in state.begun if not _carries_on(order, run)]
    if named - set(order.hosts):
        state.begun.append(Begun(order.hook_digest, sorted(named), sorted(order.hosts)))
    else:
        for name in order.hosts:
            del state.hosts[name]


def _drop_finished_hosts(state: State, order: Order, now: datetime | None, choice: Earlier) -> None:
    """Of the runs that are finished, forget the hosts that are old or are to be patched anew."""
    for run in (run for run in state.begun if run.finished_by):
        times = {
            name: in_utc(record.at)
            for name in run.hosts
            if (record := state.hosts.get(name))
            and (record.stage, record.hook) == ("done", run.hook)
        }
        dropped = set() if choice == "resume" else set(_before_a_pause(times, now))
        if _carries_on(order, run) and choice == "start_over":
            dropped = set(times)
        run.hosts = sorted(times.keys() - dropped)
        if _carries_on(order, run) and not choice and run.finished_by == sorted(order.hosts):
            dropped |= times.keys() & order.hosts  # They stay part of the run.
        for name in dropped:
            del state.hosts[name]
    state.begun = [run for run in state.begun if run.hosts]


def _carries_on(order: Order, run: Begun) -> bool:
    return run.hook == order.hook_digest and not set(run.hosts).isdisjoint(order.hosts)


def _note_order(state: State, order: Order, known: Container[str], choice: Earlier) -> None:
    """Join the order to the runs that it carries on. Starting over drops their untouched hosts."""
    earlier = {name for run in state.begun if _carries_on(order, run) for name in run.hosts}
    kept = {name for name in earlier if name in (state.hosts if choice == "start_over" else known)}
    state.begun = [run for run in state.begun if not _carries_on(order, run)]
    state.begun.append(Begun(order.hook_digest, sorted({*kept, *order.hosts})))


def _drop_started_guests(state: State, order: Order, snapshot: Snapshot) -> None:
    """A person may have started or deleted the stopped guests of a host that is left out."""
    off = {g.id for g in snapshot.instances if g.state in ("stopped", "error") or g.task_state}
    for record in (state.hosts[name] for name in state.hosts.keys() - order.hosts):
        if not record.may_be_released:  # Or a request to stop one may still be on its way.
            record.stopped = {ident: name for ident, name in record.stopped.items() if ident in off}


def _require_check(state: State, order: Order) -> None:
    unchecked = [n for n in order.hosts if n in state.hosts and state.hosts[n].awaits_check]
    if unchecked and not order.check:
        raise InputError(
            f"the check of an earlier run has not passed on {listed(unchecked)}, and this command "
            "has no --check. Give --check again, or leave a host out, as with --exclude "
            f"host={unchecked[0]}. To enable a host with no check, give --check true"
        )


def _before_a_pause(times: dict[str, datetime], now: datetime | None) -> dict[str, datetime]:
    """The hosts from before the last long pause. A newer host does not make their record new."""
    moments = sorted([*times.values(), *([in_utc(now)] if now else [])])
    pauses = [start for start, end in pairwise(moments) if end - start > KEPT_WITHOUT_ASKING]
    return {name: at for name, at in times.items() if pauses and at <= pauses[-1]}


def _story(times: dict[str, datetime]) -> str:
    return (
        f"An earlier run of {max(times.values()):%Y-%m-%d %H:%M} UTC ran this hook on "
        f"{counted(len(times), 'host')} ({listed(times, 3)})."
    )
