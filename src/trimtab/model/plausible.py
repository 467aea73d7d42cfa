"""Which readings of a guest's load can be true.

QEMU's own threads and memory take a guest somewhat past its size. Far past it, units are wrong.
"""

import numpy as np
from numpy.typing import NDArray

_MOST_CPU_PERCENT, _QEMU_CORES = 150.0, 2
_MOST_RAM_FACTOR, _QEMU_RAM_MB = 1.5, 512


def most_cpu_percent(vcpus: NDArray[np.float64]) -> NDArray[np.float64]:
    """QEMU's threads for disks and the network can outweigh a small guest's vCPUs."""
    return np.maximum(_MOST_CPU_PERCENT, 100 + 100 * _QEMU_CORES / np.maximum(vcpus, 1))


def most_ram_mb(flavor_ram_mb: NDArray[np.float64]) -> NDArray[np.float64]:
    return _MOST_RAM_FACTOR * flavor_ram_mb + _QEMU_RAM_MB


def ram_in_wrong_unit(
    ram_mb: NDArray[np.float64], flavor_ram_mb: NDArray[np.float64]
) -> NDArray[np.bool_]:
    """For each guest, whether its reading is so small that it must be in GiB, not MB.

    Real traces have a few readings near zero, so this holds only if most readings are that small.
    """
    positive = ram_mb > 0
    small = ram_mb <= most_ram_mb(flavor_ram_mb) / 1024
    most_are_small = 2 * (small & positive).sum() > positive.sum()
    wrong: NDArray[np.bool_] = small & most_are_small
    return wrong
