"""The limits on counts, made small. tests/scale has those on sizes as they are."""

import json
import math
from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.csv_files import outcome
from trimtab import limits
from trimtab.errors import InputError
from trimtab.metrics.csv_file import table
from trimtab.metrics.csv_file.source import CsvFile
from trimtab.model.files import read_snapshot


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


def test_the_manual_states_every_limit():
    page = (Path(__file__).parents[2] / "docs/limits.md").read_text()
    for name, value in vars(limits).items():
        if isinstance(value, int) and name not in ("MIB", "GIB"):
            spellings = (f"{value:,}", f"{value / limits.MIB:g} MiB", f"{value / limits.GIB:g} GiB")
            assert any(f" {spelling} " in page for spelling in spellings), name
