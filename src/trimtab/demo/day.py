"""Make up a day of load for a cloud: a daily wave, noise that lingers, and bursts."""

import csv
import io
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from trimtab.model.snapshot import Snapshot

SAMPLES, SPACING = 288, timedelta(minutes=5)
_MIDNIGHT = datetime(2026, 1, 5, tzinfo=UTC)
_MEMORY = 0.85  # The share of its noise that a guest keeps from one sample to the next.
_BURSTY, _BURST_STARTS, _BURST_ENDS = 0.15, 0.004, 0.04


class Day(NamedTuple):
    """A day of made-up load samples.

    The arrays have a row for each time and a column for each of `ids`.
    """

    times: list[datetime]
    ids: list[str]
    cpu_percent: NDArray[np.float64]
    ram_mb: NDArray[np.float64]

    def csv_parts(self) -> Iterator[str]:
        yield "timestamp,instance,cpu_percent,ram_mb\n"
        for time, cpu, ram in zip(self.times, self.cpu_percent, self.ram_mb, strict=True):
            stamps, text = [time.isoformat()] * len(self.ids), io.StringIO()
            rows = zip(stamps, self.ids, cpu.tolist(), ram.astype(int).tolist(), strict=True)
            csv.writer(text, lineterminator="\n").writerows(rows)
            yield text.getvalue()


def generate_day(snapshot: Snapshot, seed: int = 1, samples: int = SAMPLES) -> Day:
    """Each running guest drifts around the usage that the snapshot gives it."""
    guests = [each for each in snapshot.instances if each.state != "stopped"]
    rng, count = np.random.default_rng(abs(seed)), len(guests)
    usual = np.array([each.usage.cpu_percent or 0 for each in guests], dtype=float)
    sizes = {flavor.name: flavor.ram_mb for flavor in snapshot.flavors}
    most_ram = np.array([sizes[each.flavor] for each in guests], dtype=float)
    usual_ram = np.array([each.usage.ram_mb or 0 for each in guests], dtype=float)
    busiest_at, wave = rng.normal(14, 3, count) / 24, rng.uniform(0, 0.5, count)
    jitter, noise = rng.uniform(0.05, 0.4, count), rng.normal(size=count)
    bursty, height = rng.random(count) < _BURSTY, rng.uniform(30, 90, count)
    bursting = np.zeros(count, dtype=bool)
    cpu, ram = np.empty((samples, count)), np.empty((samples, count))
    for sample in range(samples):
        noise = _MEMORY * noise + np.sqrt(1 - _MEMORY**2) * rng.normal(size=count)
        luck = rng.random(count)
        bursting = np.where(bursting, luck > _BURST_ENDS, bursty & (luck < _BURST_STARTS))
        daily = 1 + wave * np.cos(2 * np.pi * (sample / SAMPLES - busiest_at))
        cpu[sample] = np.minimum(100, usual * daily * np.exp(jitter * noise) + height * bursting)
        ram[sample] = np.minimum(most_ram, usual_ram * (0.8 + 0.2 * daily + 0.2 * bursting))
    times = [_MIDNIGHT + sample * SPACING for sample in range(samples)]
    return Day(times, [each.id for each in guests], cpu.round(2), ram.round())
