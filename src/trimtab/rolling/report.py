"""What a maintenance has come to."""

from msgspec import Struct

from trimtab.model.plan import Unresolved
from trimtab.rolling.context import Context


class Report(Struct, frozen=True, kw_only=True):
    """The hosts that are patched and those that are not, and what is left for a person."""

    succeeded: bool
    stopped_because: str | None
    patched: list[str]
    not_patched: dict[str, str]  # With the cause.
    moves: int
    unresolved: list[Unresolved]
    left_disabled: list[str]  # By this run or an earlier one.
    left_stopped: dict[str, str]  # Guests' names, by id.
    left_locked: list[str]  # Guests' ids.
    notes: list[str]


def report_of(
    context: Context, causes: dict[str, str], unresolved: list[Unresolved], moves: int
) -> Report:
    """From the stored state alone, so that it needs no cloud."""
    records, hosts = context.state.hosts, context.order.hosts
    patched = [name for name in hosts if name in records and records[name].stage == "done"]

    def cause(name: str) -> str:
        stage = records[name].stage if name in records else "draining"
        unfinished = {
            "hook": "its hook was started, and may still be running",
            "patched": "its hook succeeded, but it is not back in service",
        }
        return causes.get(name) or unfinished.get(stage, "the run stopped before its hook")

    stopped = {ident: name for each in records.values() for ident, name in each.stopped.items()}
    return Report(
        succeeded=len(patched) == len(hosts) and not (context.stopping or stopped),
        stopped_because=context.stopping,
        patched=patched,
        not_patched={name: cause(name) for name in hosts if name not in patched},
        moves=moves,
        unresolved=unresolved,
        left_disabled=[n for n, each in records.items() if each.reason and each.stage != "done"],
        left_stopped=stopped,
        left_locked=[ident for each in records.values() for ident in each.locked],
        notes=context.notes,
    )
