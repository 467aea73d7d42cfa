"""Run the checks in order, as far as the cloud can be read."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from trimtab.cloud.client.connection import Connection
from trimtab.config.overlay import ASSUMED_FILTERS_WARNING
from trimtab.config.settings import Settings
from trimtab.doctor import access, guests, layout
from trimtab.doctor.filters import check_filters
from trimtab.doctor.finding import Finding, ok, problem, sentence
from trimtab.errors import CloudError, InputError
from trimtab.metrics.measuring import measured
from trimtab.metrics.sources import open_source
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress, counted


@dataclass
class Examination:
    """The findings about a site, and the warnings that its plans would have."""

    findings: list[Finding] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    complete: bool = False  # False if the cloud could not be read, so that checks are missing.

    def count(self, status: str) -> int:
        return sum(finding.status == status for finding in self.findings)


def examine(
    settings: Settings,
    connect: Callable[[], Connection],
    read: Callable[[Connection], Snapshot],
    progress: Progress,
) -> Examination:
    """It changes nothing. Raises InputError for a file or an option that cannot be used."""
    result = Examination()
    try:
        connection = connect()
    except CloudError as error:
        return Examination([access.failed_login(error)])
    result.findings += [*access.check_login(connection), *access.check_apis(connection)]
    if result.count("problem"):
        return result
    try:
        snapshot = read(connection)
    except CloudError as error:
        remedy = "Check that the user has the role admin, and read that service's log."
        result.findings.append(problem("cloud", sentence(error), remedy))
        return result
    metrics, notes = _metrics(snapshot, settings, connection, progress)
    progress("checking")
    result.findings += [
        *_hosts(snapshot),
        *check_filters(snapshot, settings),
        *metrics,
        *guests.check_movability(snapshot),
        *guests.check_terms(snapshot),
        *layout.check_cells(snapshot, connection.compute),
        layout.check_storage(snapshot),
    ]
    result.warnings = [note for note in notes if note != ASSUMED_FILTERS_WARNING]
    result.complete = True
    return result


def _hosts(snapshot: Snapshot) -> Iterator[Finding]:
    usable = sum(host.in_service for host in snapshot.hosts)
    text = f"{usable:,} of {counted(len(snapshot.hosts), 'host')} are up and enabled."
    if usable > 1:
        yield ok("cloud", text)
    else:
        remedy = "A move needs two hosts. See `openstack compute service list`."
        yield problem("cloud", text, remedy)


def _metrics(
    snapshot: Snapshot, settings: Settings, connection: Connection, progress: Progress
) -> tuple[list[Finding], list[str]]:
    """With the snapshot's warnings, to which reading the metrics may add."""
    try:
        if (source := open_source(settings, connection=connection)) is None:
            return [guests.no_source()], snapshot.warnings
        loaded = measured(snapshot, MetricsWanted(("cpu",)), settings, None, connection, progress)
    except (CloudError, InputError) as error:
        return [guests.failed_source(error)], snapshot.warnings
    return list(guests.check_metrics(loaded, source)), loaded.warnings
