"""Steady loads, for the loaders of `gnocchi.py` and `prometheus.py` and for a CSV file."""

import time
from typing import NamedTuple

from trimtab.model.snapshot import Flavor, Host, Instance, Snapshot

STEP = 300


class Load(NamedTuple):
    """Loaders take a dictionary of these, by guest id. None leaves a metric out."""

    vcpus: int
    cpu_percent: float | None
    ram_mb: float | None

    def cpu_seconds(self, elapsed):
        """As on a real host, the count of an idle guest still creeps up."""
        return self.vcpus * max(self.cpu_percent, 1e-4) / 100 * elapsed


def stamps(step=STEP, back=1800, ahead=3600):
    """Times around now. Those ahead keep the load steady for as long as a test runs."""
    now = int(time.time()) // step * step
    return range(now - back, now + ahead, step)


def write_csv(path, loads):
    lines = ["timestamp,instance,cpu_percent,ram_mb"]
    for stamp in stamps(ahead=1):
        for guest, load in loads.items():
            cells = (stamp, guest, load.cpu_percent, load.ram_mb)
            lines.append(",".join("" if cell is None else str(cell) for cell in cells))
    path.write_text("\n".join(lines) + "\n")
    return path


def cloud_of(vcpus, names=()):
    """One host, with a guest of 4,096 MB for each id in `vcpus`."""
    names = dict(zip(vcpus, names, strict=False))
    return Snapshot(
        version=1,
        hosts=[Host("host", 64, 2**18, 1000)],
        flavors=[Flavor(str(count), count, 4096, 1) for count in set(vcpus.values())],
        instances=[Instance(id, "host", str(n), names.get(id)) for id, n in vcpus.items()],
    )


def means(snapshot):
    return [(guest.usage.cpu_percent, guest.usage.ram_mb) for guest in snapshot.instances]
