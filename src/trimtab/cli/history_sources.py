"""Gather the history from the service and from the journals on this machine."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from trimtab.applier.journal_file import FileJournal, default_folder, journals_in, utf8
from trimtab.applier.journal_moves import moves_in
from trimtab.cli.service_client import Client, Found, NoSuchRoute, listing
from trimtab.errors import InputError
from trimtab.formats.times import time_range
from trimtab.model.past_move import PastMove
from trimtab.text import counted, listed

_EVENT_FIELDS = (
    *("created_at", "requested_by", "requested_by_id", "requested_by_type", "verb"),
    *("subject_type", "subject_uuid", "subject_name", "audit_uuid", "plan_uuid", "detail", "uuid"),
)


class Search:
    """The filters of one search of the history. Raises InputError if one is wrong."""

    def __init__(
        self,
        names: Mapping[str, str | None],
        since: str | None,
        until: str | None,
        most: int | None,
    ) -> None:
        self.names = {flag: utf8(value) for flag, value in names.items() if value is not None}
        for flag, value in self.names.items():
            if not value:
                raise InputError(f"--{flag} is empty; give it a value, or leave it out")
        self.since, self.until = time_range(since, until, datetime.now(UTC), "--")
        self.most = most

    def ask(self, client: Client, path: str, key: str) -> list[dict[str, Any]]:
        """One record more than is shown, which tells that there are older ones."""
        times = {"since": self.since, "until": self.until}
        query = self.names | {name: at.isoformat() for name, at in times.items() if at}
        return list(listing(client, path, key, query, self.most and self.most + 1))

    def in_time(self, move: PastMove) -> bool:
        at = move.started_at
        return (not self.since or at >= self.since) and (not self.until or at < self.until)

    def matches(self, move: PastMove) -> bool:
        guest, host, project = map(self.names.get, ("instance", "host", "project"))
        return (
            (not guest or guest == move.instance_name or move.instance in (guest, guest.lower()))
            and (not host or host in (move.source, move.destination))
            and (not project or project == move.project_id)
        )


@dataclass
class History:
    """The records that were found, newest first, and what the reader must know about them."""

    fields: Sequence[str]
    records: list[dict[str, Any]] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # Journals that could not be read to the end.

    def keep(self, records: list[dict[str, Any]], most: int | None) -> None:
        self.records = records[:most]
        if len(records) > len(self.records):
            self.remarks.append("There are older records. Use --limit, --until or --all.")


def read_events(service: Found, search: Search) -> History:
    if not service.client:
        raise InputError("--events needs the service: give --os-cloud, or the service's --config")
    found = History(_EVENT_FIELDS)
    found.keep(search.ask(service.client, "/v1/history/events", "events"), search.most)
    return found


def read_moves(
    service: Found, journals: Sequence[Path] | None, journal_dir: Path | None, search: Search
) -> History:
    found, moves, sources = History(PastMove.__struct_fields__), [], []
    if service.client:
        try:
            answer = search.ask(service.client, "/v1/history", "history")
            moves += msgspec.convert(answer, list[PastMove])
            sources.append("the service's history")
        except NoSuchRoute as error:
            found.remarks.append(str(error))
    for path in journals or ():
        if not path.exists():
            raise InputError(f"{path}: there is no such journal or folder")
    places = journals or [journal_dir or default_folder()]
    cloud = None if journals else service.cloud
    if service.client and not (cloud or journals):
        cloud = service.client.cloud()
    files = {file.resolve() for place in places for file in journals_in(place, cloud)}
    own = [move for file in sorted(files) for move in _read(file, found) if search.in_time(move)]
    moves += filter(search.matches, own)
    sources.append(f"{counted(len(files), 'journal')} in {listed(places)}")
    moves.sort(key=lambda move: move.started_at, reverse=True)
    found.remarks.append(f"Read {' and '.join(sources)}.")
    if service.client and files and not (cloud or journals):
        found.remarks.append(
            "It is not known which cloud the service works on. "
            "So the journals may include moves in other clouds."
        )
    if search.names and (unnamed := sum(move.instance is None for move in own)):
        found.remarks.append(
            f"Journals of an earlier release have {counted(unnamed, 'move')} with no guest, "
            "project or source. A search by these cannot find them."
        )
    found.keep(list(map(PastMove.as_json, moves)), search.most)
    return found


def _read(file: Path, found: History) -> list[PastMove]:
    """The moves up to the place where the journal is damaged, if it is."""
    entries = []
    try:
        for entry in FileJournal(file).entries():
            entries.append(entry)
    except InputError as error:
        found.faults.append(str(error))
    try:
        return moves_in(entries, utf8(str(file)))
    except (OverflowError, ValueError, OSError):
        found.faults.append(f"{file}: the journal has an impossible time")
        return []
