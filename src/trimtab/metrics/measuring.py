"""Lay over a snapshot the load that a strategy asks for, from whichever source there is."""

import math
from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from trimtab.config.paths import Paths
from trimtab.config.settings import Settings
from trimtab.errors import MetricsError, NoSamplesError
from trimtab.metrics.readings import USUAL_POLLING, GranularityError, Source
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress

if TYPE_CHECKING:
    from trimtab.cloud.client.connection import Connection

_COARSEST = 3600  # Seconds. A mean over a longer time says little about the present.


def measured(
    snapshot: Snapshot,
    wanted: MetricsWanted,
    settings: Settings,
    csv: Paths,
    connection: "Connection | None",
    progress: Progress,
) -> Snapshot:
    """A source that fails is only a warning if the strategy can do without it."""
    source = open_source(settings, csv=csv, connection=connection)
    if source is None:
        return _warned(snapshot, "no source was found, so no guest's load is known.")
    try:
        return _read(snapshot, source, wanted, progress)
    except MetricsError as error:
        unasked = isinstance(error, NoSamplesError) and not settings.metrics.source
        if wanted.needs or csv or not (unasked or wanted.dispensable):
            raise
        return _warned(snapshot, str(error))


def _read(
    snapshot: Snapshot, source: Source, wanted: MetricsWanted, progress: Progress
) -> Snapshot:
    """Where any samples will do, there is no `granularity` to set, so the store's own is taken."""

    def at(period: int, granularity: int) -> Snapshot:
        return with_usage(
            snapshot,
            source,
            period=period,
            granularity=granularity,
            sustained=wanted.sustained,
            profiles=wanted.profiles,
            needs=wanted.needs,
            progress=progress,
        )

    try:
        return at(wanted.period, wanted.granularity)
    except GranularityError as error:
        if wanted.needs or wanted.granularity != USUAL_POLLING:
            raise
        cause = error.cause
        usable = [int(each) for each in error.kept if 1 <= each <= _COARSEST]
    for other in sorted(usable, key=lambda each: abs(math.log(each / USUAL_POLLING))):
        with suppress(GranularityError):  # Another meter may have another policy.
            found = at(max(wanted.period, other), other)
            return _warned(found, f"{source.name} was read with samples {other:,} seconds apart.")
    raise MetricsError(f"{cause}. Add a granularity of {USUAL_POLLING} seconds to that policy.")


def _warned(snapshot: Snapshot, warning: str) -> Snapshot:
    return replace(snapshot, warnings=[*snapshot.warnings, f"Metrics: {warning}"])
