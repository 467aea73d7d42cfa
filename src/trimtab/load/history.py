"""What the last hour says of each guest's load."""

from typing import NamedTuple

import numpy as np

from trimtab.load.guest_table import Floats, GuestTable
from trimtab.load.measures import Load

_PEAK_IN_DEVIATIONS = 1.6  # How far above the mean the highest of a dozen samples usually is.
OWN_SHARE = 0.1  # Of a guest's variance. The rest is what is usual for its size.


class LoadStats(NamedTuple):
    """Each guest's peak and variance, in the units of its load."""

    peak: Floats
    variance: Floats


def load_stats(table: GuestTable, load: Load) -> LoadStats | None:
    """None if there is no history, or if it shows no change."""
    if load.field is None:
        return None
    peak = np.minimum(table.usage(f"{load.field}_peak") * load.scale, load.full)
    peak = np.fmax(peak, load.high)
    deviation = np.minimum(table.usage(f"{load.field}_deviation") * load.scale, load.full)
    deviation = np.where(np.isnan(deviation), (peak - load.high) / _PEAK_IN_DEVIATIONS, deviation)
    deviation[load.unknown] = 0
    if not (deviation.any() or (peak > load.high).any()):
        return None
    # An hour says little of one guest, so each is also taken to swing as the others do.
    known = (load.full > 0) & ~load.unknown
    usual = np.mean((deviation[known] / load.full[known]) ** 2) if known.any() else 0.0
    variance = OWN_SHARE * deviation**2 + (1 - OWN_SHARE) * usual * load.full**2
    return LoadStats(peak, np.where(known, variance, 0))
