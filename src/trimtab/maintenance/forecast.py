"""The batches that `maintain` would run if the cloud stood still."""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.maintenance.batches import Batch, BatchPlanner, BatchRules, Standing
from trimtab.maintenance.failover_guard import with_enabled
from trimtab.maintenance.terms_wait import TermsWait, wait_for_terms
from trimtab.maintenance.undo import disabled_by
from trimtab.model.plan import Unresolved
from trimtab.model.snapshot import Snapshot
from trimtab.planner.effects import snapshot_after
from trimtab.text import Progress, counted, no_progress


class Forecast(NamedTuple):
    """The batches of a maintenance, and the hosts that fit in none."""

    batches: list[Batch]
    left_out: list[str]
    unresolved: list[Unresolved]
    known_warnings: list[str]  # The snapshot's own, which each plan repeats.
    waits: Mapping[int, TermsWait] = {}  # For tenants' terms, by the position of the next batch.


def forecast(
    snapshot: Snapshot, rules: BatchRules, standing: Standing, progress: Progress = no_progress
) -> Forecast:
    """Plan each batch for the cloud as the ones before leave it. Raises InputError."""
    batches, put_off, waits = list[Batch](), set[str](), dict[int, TermsWait]()
    waiting, finished = list(standing.waiting), list(standing.finished)
    snapshot = with_enabled(snapshot, standing.draining)
    while waiting:
        progress(f"batch {len(batches) + 1}: {counted(len(waiting), 'host')} to go")
        planner = BatchPlanner(snapshot, rules, Standing(waiting, finished))
        if not (batch := planner.next_batch(put_off)):
            if wait := wait_for_terms(snapshot, rules, Standing(waiting, finished)):
                waits[len(batches)], snapshot = wait, replace(snapshot, taken_at=wait.until)
                put_off.clear()
                continue
            progress("looking for what blocks the hosts that are left")
            return Forecast(batches, waiting, planner.blockers(), snapshot.warnings, waits)
        batches.append(batch)
        waiting, finished = [n for n in waiting if n not in batch.hosts], finished + batch.hosts
        snapshot = with_enabled(snapshot_after(snapshot, batch.plan), disabled_by(batch.plan))
    return Forecast(batches, [], [], snapshot.warnings, waits)
