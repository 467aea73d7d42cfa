"""A file is read in chunks, which must not show in the result."""

import math
import random
import tracemalloc

import pytest

from tests.support.csv_files import GUESTS, NOW, damaged, outcome, random_file
from trimtab.metrics.csv_file import rows, table
from trimtab.metrics.csv_file.numbers import read_numbers
from trimtab.metrics.csv_file.source import CsvFile
from trimtab.metrics.readings import Request


def test_chunks_change_no_sample_and_no_message(tmp_path, monkeypatch):
    chance, path, refused = random.Random(1), tmp_path / "loads.csv", 0
    for _ in range(90):
        path.write_text(damaged(random_file(chance), chance), newline="")
        span = chance.choice([math.inf, 900])
        whole = outcome(CsvFile(path), span)
        refused += isinstance(whole, str)
        with monkeypatch.context() as patch:
            patch.setattr(rows, "CHUNK", chance.choice([150, 400, 900]))
            patch.setattr(table, "BLOCK_VALUES", chance.choice([12, 1000]))
            assert outcome(CsvFile(path), span) == whole
    assert 20 < refused < 70


def test_cells_of_one_shape_keep_their_own_figures():
    texts = ["0,125", "1,250", "12,5 %", "99,9 %", "1.234,5", "1'024", "\u22122", "1e3", "2\nGiB"]
    numbers = read_numbers(texts)
    assert numbers.figures.tolist() == [0.125, 1.25, 12.5, 99.9, 1234.5, 1024, -2, 1000, 2]
    assert [numbers.forms[at].unclear for at in numbers.form[:3]] == ["", ",", ""]


@pytest.mark.parametrize("stamp", ["2026-01-{day:02}T{clock}Z", "01/{day:02}/2026 {clock}"])
def test_memory_follows_the_span_and_not_the_file(tmp_path, monkeypatch, stamp):
    monkeypatch.setattr(rows, "CHUNK", 20_000)
    monkeypatch.setattr(table, "BLOCK_VALUES", 2000)
    path = tmp_path / "loads.csv"

    def peak(copies):
        stamps = [stamp.format(day=13 + n // 24, clock=f"{n % 24:02}:30") for n in range(48)]
        path.write_text("time,vm,cpu\n" + "".join(f"{at},db,5\n" * 250 for at in stamps[-copies:]))
        tracemalloc.start()
        try:
            readings = CsvFile(path).read(Request(GUESTS, NOW, 3600, 300))
            assert len(readings.samples["cpu"].time) == 250
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(48)  # Imports and caches.
    assert peak(48) < 1.3 * peak(16)
