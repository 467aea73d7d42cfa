"""Judge from a live migration's byte counts whether it is gaining. It makes no call.

libvirt copies the local disks first. It then sends the memory in passes, and each pass holds what
the guest wrote during the pass before. So the bytes left fall and jump again even in a copy that
never ends. What tells the two apart is whether the passes get smaller.
"""

from collections import deque

from trimtab.applier.outcomes import CopyProgress
from trimtab.cloud.protocol import CopyStats

SMALLER = 0.97  # A pass gains if it is at most this share of the smallest pass before it.
IDLE_PASSES = 2  # After this many passes with no gain, falling bytes are no gain either.
SHORT_PASS = 1.0  # Seconds. Nova raises the pause that it permits to half of this, in time.
_RATE_SAMPLES = 12


class CopyWatch:
    """What the byte counts of one live migration have shown so far."""

    def __init__(self, ram_mb: int) -> None:
        self._ram = ram_mb * 2**20  # libvirt gives no memory figures until the disks are copied.
        self._last: CopyStats | None = None
        self.gained_at = float("-inf")
        self._least_disk = self._smallest_pass = float("inf")
        self._idle_passes = 0
        self._at_gain: CopyStats | None = None
        self._largest_idle = 0  # The most memory that was left since the last gain.
        self._falls: deque[tuple[int, float]] = deque(maxlen=_RATE_SAMPLES)  # Bytes, seconds.

    def take(self, stats: CopyStats, now: float) -> bool:
        """Whether these counts are new."""
        last = self._last
        if last and (stats.at < last.at or stats.counts == last.counts):
            return False
        if last and last.sent and (fall := self._left(last) - self._left(stats)) > 0:
            self._falls.append((fall, (stats.at - last.at).total_seconds()))
        if self._memory_gains(stats, last) if stats.memory_processed else self._disk_gains(stats):
            self.gained_at, self._at_gain, self._largest_idle = now, stats, 0
        else:
            self._largest_idle = max(self._largest_idle, stats.memory_remaining)
        self._last = stats
        return True

    def _disk_gains(self, stats: CopyStats) -> bool:
        if not stats.disk_total:
            return True  # The copy has only just begun.
        gains = stats.disk_remaining < self._least_disk
        self._least_disk = min(self._least_disk, stats.disk_remaining)
        return gains

    def _memory_gains(self, stats: CopyStats, last: CopyStats | None) -> bool:
        left = stats.memory_remaining
        if not last or not last.memory_processed:
            self._smallest_pass = stats.memory_total
        elif left > last.memory_remaining or (
            stats.memory_processed - last.memory_processed > last.memory_remaining
        ):
            if left <= SMALLER * self._smallest_pass:
                self._smallest_pass, self._idle_passes = left, 0
            else:
                self._idle_passes += 1
        return self._idle_passes < IDLE_PASSES

    def wasted_passes(self) -> float:
        """How often the same memory was sent again since the last gain.

        It is 0 for passes so short that Nova will end them with a pause of the guest.
        """
        last, first = self._last, self._at_gain
        if not (last and first and self._largest_idle):
            return 0.0
        passes = (last.memory_processed - first.memory_processed) / self._largest_idle
        return passes if (last.at - first.at).total_seconds() > passes * SHORT_PASS else 0.0

    def progress(self) -> CopyProgress | None:
        """None until something was sent. The time left is that of the present pass."""
        if not (last := self._last) or not last.sent:
            return None
        left, total = self._left(last), last.disk_total + (last.memory_total or self._ram)
        fallen, seconds = (sum(fall[part] for fall in self._falls) for part in (0, 1))
        is_known = seconds and self._idle_passes == 0 and last is self._at_gain
        return CopyProgress(
            percent=min(max(100 * (total - left) // max(total, 1), 0), 99),
            bytes_copied=last.sent,
            bytes_left=left,
            seconds_left=round(left * seconds / fallen) if is_known else None,
        )

    def _left(self, stats: CopyStats) -> int:
        memory = stats.memory_remaining if stats.memory_processed else self._ram
        return stats.disk_remaining + memory
