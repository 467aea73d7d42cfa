"""The limits on counts, made small. tests/scale has those on sizes as they are."""

import json
import math
from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.csv_files import outcome
from trimtab import limits
from trimtab.errors import InputError
from trimtab.formats.files import read_snapshot
from trimtab.metrics.csv_file import table
from trimtab.metrics.csv_file.source import CsvFile


def test_records(tmp_path, monkeypatch):
    (path := tmp_path / "cloud.json").write_text(json.dumps(Cloud("a", "b", "c").data))
    monkeypatch.setattr(limits, "RECORDS", 3)
    assert len(read_snapshot(path).hosts) == 3
    monkeypatch.setattr(limits, "RECORDS", 2)
    with pytest.raises(InputError, match="hosts: there are more than the limit of 2"):
        read_snapshot(path)


@pytest.mark.parametrize(("limit", "cause"), [("CSV_VALUES", "9 values"), ("RECORDS", "9 guests")])
def test_samples(tmp_path, monkeypatch, limit, cause):
    rows = "".join(f"1768261200,guest-{n},1\n" for n in range(10))
    (path := tmp_path / "loads.csv").write_text("time,vm,cpu\n" + rows)
    monkeypatch.setattr(table, "BLOCK_VALUES", 2)
    monkeypatch.setattr(limits, limit, 9)
    assert f"more than the limit of {cause}" in outcome(CsvFile(path), math.inf)


# For each limit: how its row in the manual starts, and the words that state it.
ROWS = {
    "JSON_BYTES": ("A snapshot, plan or journal", "{gib} GiB each"),
    "SETTINGS_BYTES": ("`trimtab.conf`", "{mib} MiB each"),
    "SCOPE_BYTES": ("A scope", "{mib} MiB"),
    "RECORDS": ("Hosts, guests, moves", "{count} records"),
    "NESTING": ("Nesting", "{count} levels"),
    "HINT_VALUES": ("Its scheduler hints", "{count} values"),
    "METADATA_KEYS": ("Its metadata", "{count} keys"),
    "TENANT_CHARACTERS": ("Its metadata", "{count} characters"),
    "GROUP_MEMBERS": ("Its server group", "{count} members"),
    "CSV_BYTES": ("A metrics file", "{gib} GiB unpacked"),
    "CSV_LINE": ("A metrics file", "lines of up to {mib} MiB"),
    "CSV_VALUES": ("Values within the span", "{count} values"),
    "CSV_IDLE_LINES": ("Lines in a row", "{count} lines"),
    "GZIP_RATIO": ("gzip", "{count} times"),
    "GZIP_GRACE": ("gzip", "past {mib} MiB"),
    "CONNECTIONS": ("Open connections", "{count} for each process"),
    "IDLE_SECONDS": ("Silence", "{count} seconds"),
    "REQUEST_HEADER_BYTES": ("A request's headers", "{mib} MiB"),
    "REQUEST_BODY_BYTES": ("A request's body", "{mib} MiB"),
}
MANUAL = (Path(__file__).parents[2] / "docs/limits.md").read_text().splitlines()


def unstated(lines):
    """The limits that their own row does not state."""
    missing = []
    for name, value in vars(limits).items():
        if isinstance(value, int) and name not in ("MIB", "GIB"):
            start, words = ROWS[name]
            sizes = {"mib": f"{value / limits.MIB:g}", "gib": f"{value / limits.GIB:g}"}
            words = words.format(count=f"{value:,}", **sizes)
            if not any(row.startswith(f"| {start}") and f" {words}" in row for row in lines):
                missing.append(name)
    return missing


def test_the_manual_states_every_limit():
    assert unstated(MANUAL) == []


@pytest.mark.parametrize("name", ROWS)
def test_a_lost_row_is_noticed(name):
    (row,) = (line for line in MANUAL if line.startswith(f"| {ROWS[name][0]}"))
    assert name in unstated([line for line in MANUAL if line != row])
