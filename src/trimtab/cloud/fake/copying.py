"""How a fake migration goes, and the byte counts that libvirt would report for it."""

import math
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from trimtab.cloud.protocol import CopyStats
from trimtab.model.snapshot import Flavor, Instance

GAP = 0.5  # Seconds between two of Nova's steps.
SAVED_EVERY = 5.0  # Seconds between two saves of the counts.
PASS_SECONDS = 7.0  # Of a copy that never converges. Each pass is a quarter of the RAM.


class ScriptedOutcome(NamedTuple):
    """How long a fake migration takes, whether it fails, and how its hypervisor behaves."""

    seconds: float  # Of copying. Infinite for one that never converges.
    failure: Literal["precheck", "rollback", "timeout", "error"] | None = None
    has_counts: bool = True  # Nova's fake driver reports no bytes.
    error_after_rollback: bool = False  # As libvirt's driver does in Nova 34.0.0.
    post_copy: bool = False  # A force-complete switches to it, and does not pause the guest.
    forced_seconds: float = GAP  # From a force-complete to the end of the copy.
    disk_mb: int = 0  # Of local disk, which is sent before the memory.


Script = Callable[[Instance, Flavor], ScriptedOutcome]


def by_memory(_guest: Instance, flavor: Flavor) -> ScriptedOutcome:
    return ScriptedOutcome(5 + 2 * flavor.ram_mb / 1024)


def copy_stats(outcome: ScriptedOutcome, ram_mb: int, began: datetime, now: datetime) -> CopyStats:
    """The counts that were last saved."""
    elapsed = (now - began).total_seconds() // SAVED_EVERY * SAVED_EVERY
    at = began + timedelta(seconds=elapsed)
    disk, memory = outcome.disk_mb * 2**20, max(ram_mb, 1) * 2**20
    dirty, converges = memory // 4, math.isfinite(outcome.seconds)
    if converges:
        sent = int((disk + memory) * min(elapsed / max(outcome.seconds, GAP), 1))
    else:
        sent = int(dirty * elapsed / PASS_SECONDS)
    if sent < disk:
        return CopyStats(at, 0, 0, 0, disk, sent, disk - sent)
    sent -= disk
    left = memory - sent if converges or sent < memory else dirty - sent % dirty
    return CopyStats(at, memory, sent, left, disk, disk, 0)
