"""Lay over a snapshot the load that a strategy asks for, from whichever source there is."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from trimtab.config.paths import Paths
from trimtab.config.settings import Settings
from trimtab.errors import MetricsError, NoSamplesError
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress

if TYPE_CHECKING:
    from trimtab.cloud.connection import Connection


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
        return with_usage(
            snapshot,
            source,
            period=wanted.period,
            granularity=wanted.granularity,
            sustained=wanted.sustained,
            needs=wanted.needs,
            progress=progress,
        )
    except MetricsError as error:
        unasked = isinstance(error, NoSamplesError) and not settings.metrics.source
        if wanted.needs or csv or not (unasked or wanted.dispensable):
            raise
        return _warned(snapshot, str(error))


def _warned(snapshot: Snapshot, warning: str) -> Snapshot:
    return replace(snapshot, warnings=[*snapshot.warnings, f"Metrics: {warning}"])
