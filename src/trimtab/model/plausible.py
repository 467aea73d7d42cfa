"""Which readings of a guest's load can be true.

QEMU's own threads and memory take a guest somewhat past its size. Far past it, units are wrong.
"""

import numpy as np
from numpy.typing import NDArray

MOST_CPU_PERCENT = 150.0
_MOST_RAM_FACTOR, _QEMU_RAM_MB = 1.5, 512


def most_ram_mb(flavor_ram_mb: NDArray[np.float64]) -> NDArray[np.float64]:
    return _MOST_RAM_FACTOR * flavor_ram_mb + _QEMU_RAM_MB
