"""Decide what a new run takes over from the record of an earlier one."""

from datetime import datetime, timedelta
from itertools import pairwise
from typing import Literal

from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot, in_utc
from trimtab.rolling.context import Order
from trimtab.rolling.state import State
from trimtab.text import counted, listed

KEPT_WITHOUT_ASKING = timedelta(days=3)
_ANOTHER_HOOK = "another"  # A digest that no hook has.

Earlier = Literal["resume", "start_over"] | None


def take_over(state: State, order: Order, snapshot: Snapshot, choice: Earlier) -> list[str]:
    """Fit the state to the order, in memory. Returns sentences for the operator.

    Raises InputError if the record is so old that it may be of another maintenance.
    """
    hosts, wanted = {host.name: host for host in snapshot.hosts}, set(order.hosts)
    for name, record in list(state.hosts.items()):
        host, is_open = hosts.get(name), record.stage in ("draining", "patched")
        if not host:
            del state.hosts[name]
        elif is_open and host.in_service and not (record.stopped or record.locked):
            if name not in wanted:  # A person has dealt with it.
                del state.hosts[name]
            elif record.stage == "draining":
                record.hook = None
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
        sentences.append(f"{_story(times)} This run carries on; --start-over would patch all.")
    if choice != "start_over" and (others := [name for name in had if name not in same]):
        sentences.append(
            f"An unfinished run had another hook. This hook runs on {listed(others)} too."
        )
    return sentences


def _before_a_pause(times: dict[str, datetime], now: datetime | None) -> dict[str, datetime]:
    """The hosts from before the last long pause. A newer host does not make their record new."""
    moments = sorted([*times.values(), *([in_utc(now)] if now else [])])
    pauses = [start for start, end in pairwise(moments) if end - start > KEPT_WITHOUT_ASKING]
    return {name: at for name, at in times.items() if pauses and at <= pauses[-1]}


def _story(times: dict[str, datetime]) -> str:
    return (
        f"An unfinished run of {max(times.values()):%Y-%m-%d %H:%M} UTC ran this hook on "
        f"{counted(len(times), 'host')} ({listed(times, 3)})."
    )
