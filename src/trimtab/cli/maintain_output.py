"""What `trimtab maintain` prints: text, or one JSON event a line."""

import sys
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import asdict

from trimtab.cli.apply_output import cloud_name, emit_json
from trimtab.cli.output import new_page
from trimtab.cli.terminal import EventLog, emit
from trimtab.maintenance.forecast import Forecast
from trimtab.model.snapshot import CloudIdentity
from trimtab.report.maintenance import forecast_json, write_forecast, write_report
from trimtab.report.page import Page, Tone, printable
from trimtab.rolling.context import Context, Order
from trimtab.rolling.report import Report
from trimtab.text import counted, listed

_TONES: dict[str, Tone] = {"patched": "good", "failed": "bad"}  # By the step of a host.


class TextOutput:
    """The printer of a maintenance's hosts, batches, steps and report as text."""

    _has_colour = True

    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._log = EventLog()
        self._patched = 0

    def intentions(
        self, order: Order, warnings: list[str], cloud: CloudIdentity | None = None
    ) -> None:
        emit(f"{self._intentions(order, warnings, cloud)}\n")

    def forecast(self, order: Order, planned: Forecast, *, dry_run: bool) -> None:
        emit(str(self._forecast(order, planned, dry_run)))

    def progress_bar(self, context: Context) -> AbstractContextManager[None]:
        """It starts with the hosts that an earlier run has patched."""
        hosts, records = context.order.hosts, context.state.hosts
        self._patched = sum(name in records and records[name].stage == "done" for name in hosts)
        return self._log.with_bar("Hosts patched:", len(hosts), self._patched)

    def event(self, host: str | None, message: str) -> None:
        tone = _TONES.get(message.partition(":")[0]) if host else None
        self._patched += bool(host) and message == "patched"
        line = f"{datetime.now(UTC):%H:%M:%S}  {f'{host}: ' if host else ''}{message}"
        self._log.show(line, tone, self._patched)

    def report(self, report: Report, folder: Path) -> None:
        page = new_page(self._everything, colour=self._has_colour)
        write_report(page, report)
        emit(f"\nThe output of the hooks is in {printable(str(folder))}\n\n{page}")

    def _intentions(self, order: Order, warnings: list[str], cloud: CloudIdentity | None) -> Page:
        page, hosts = new_page(self._everything, colour=self._has_colour), order.hosts
        page.paragraph(
            f"{counted(len(hosts), 'host')}{f' of {cloud_name(cloud)}' if cloud else ''}, at most "
            f"{order.rules.size:,} at a time: {listed(hosts, len(page.first(hosts)))}."
        )
        page.bullets("Warnings", warnings)
        return page

    def _forecast(self, order: Order, planned: Forecast, dry_run: bool) -> Page:
        page = new_page(self._everything, colour=self._has_colour)
        write_forecast(page, planned, order.settle, shows_moves=dry_run)
        if dry_run:
            page.heading("This was a dry run: nothing was changed.")
        return page


class JsonOutput(TextOutput):
    """The printer of a maintenance's hosts, batches, steps and report as JSON lines."""

    _has_colour = False  # Its pages go to standard error.

    def intentions(
        self, order: Order, warnings: list[str], cloud: CloudIdentity | None = None
    ) -> None:
        emit_json({"event": "hosts", "cloud": cloud, "hosts": order.hosts, "warnings": warnings})
        print(self._intentions(order, warnings, cloud), file=sys.stderr)

    def forecast(self, order: Order, planned: Forecast, *, dry_run: bool) -> None:
        emit_json({"event": "forecast", **forecast_json(planned, order.settle)})
        if not dry_run:  # A question follows.
            print(self._forecast(order, planned, dry_run), file=sys.stderr)

    def progress_bar(self, context: Context) -> AbstractContextManager[None]:
        return nullcontext()

    def event(self, host: str | None, message: str) -> None:
        at = datetime.now(UTC).replace(microsecond=0)
        emit_json({"event": "progress", "at": at, "host": host, "message": message})

    def report(self, report: Report, folder: Path) -> None:
        emit_json({"event": "summary", **asdict(report), "folder": str(folder)})
