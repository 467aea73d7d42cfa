"""Histories of load as a source of metrics, with no file."""

from types import SimpleNamespace

import numpy as np

from trimtab.metrics.readings import Readings, Samples

START, STEP = 1_767_571_200, 300


def source_of(samples, end=None):
    """`samples` maps each metric to its Samples. A source ends at its newest sample."""
    newest = max(each.time.max(initial=START) for each in samples.values())
    return SimpleNamespace(name="History", read=lambda _: Readings(samples, end or float(newest)))


def curves(snapshot, step=STEP, **cpu_by_guest):
    """Each guest's CPU percentages, oldest first; None is a gap. RAM stays at 1 GiB."""
    rows = {guest.id: row for row, guest in enumerate(snapshot.instances)}
    cpu = [
        (rows[name], START + step * at, value)
        for name, values in cpu_by_guest.items()
        for at, value in enumerate(values)
        if value is not None
    ]
    return source_of({"cpu": Samples.of(cpu), "ram": Samples.of((g, t, 1024) for g, t, _ in cpu)})


def day_source(snapshot, day, samples=None):
    """The first samples of a generated day."""
    rows = {guest.id: row for row, guest in enumerate(snapshot.instances)}
    times = [time.timestamp() for time in day.times[:samples]]
    guest = np.tile([rows[ident] for ident in day.ids], len(times))
    time = np.repeat(times, len(day.ids))
    values = {"cpu": day.cpu_percent, "ram": day.ram_mb}
    return source_of(
        {name: Samples(guest, time, v[:samples].ravel()) for name, v in values.items()}
    )


class Store:
    """A store with a clock of its own. It answers only what is asked, and notes each request.

    Each guest's load is random, and the same throughout an hour.
    """

    name, lag = "Store", 600

    def __init__(self, snapshot, hours):
        self.now, self.requests = START + 3600 * hours + self.lag, []
        self._cpu = np.random.default_rng(1).integers(0, 100, (1000, len(snapshot.instances)))

    def wait(self, seconds):
        self.now += seconds

    def read(self, request):
        self.requests.append(request)
        end, step, guests = min(request.now, self.now), request.granularity, len(request.guests)
        times = np.arange(START + step, end + 1, step)
        times = times[times > end - request.span - self.lag].astype(int)
        values = self._cpu[(times - START - 1) // 3600].ravel().astype(float)
        cpu = Samples(np.tile(np.arange(guests), len(times)), 1.0 * times.repeat(guests), values)
        return Readings({"cpu": cpu}, end, self.lag)
