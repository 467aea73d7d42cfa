"""From traces in their public form to the clouds of the benchmarks, and to the backtest."""

import io
from datetime import date

import msgspec
import numpy as np
import pytest

from benchmarks import backtest, run
from tools.traces import day, fortnight, pack
from trimtab.api import Snapshot

MIDNIGHT = 1_376_265_600  # Of 2013-08-12.


def machine(path, samples):
    rows = (
        f"{MIDNIGHT + 34 + 300 * at};\t2;\t5851.9;\t0;\t{at % 100}.4;\t8388608;\t2097152;\t0\n"
        for at in samples
    )
    path.write_text("Timestamp [ms];\tCPU cores;\t...\n" + "".join(rows))


def test_packed_traces_make_a_day_of_a_cloud(tmp_path):
    raw, lab = tmp_path / "rnd", tmp_path / "lab"
    raw.mkdir(), lab.mkdir()
    machine(raw / "10.csv", [at for at in range(-5, 300) if at != 2])
    machine(raw / "2.csv", range(200))
    (lab / "one").write_text("7\n" * 288)
    pack.main(["bitbrains", str(raw), "2013-08-12", "1", str(tmp_path / "bitbrains-day1.npz")])
    pack.main(["planetlab", str(lab), str(tmp_path / "planetlab-day1.npz")])
    packed = np.load(tmp_path / "bitbrains-day1.npz")
    assert [packed[name].tolist() for name in ("source_id", "vcpus", "ram_mb")] == [
        [10],
        [2],
        [8192],
    ]
    assert packed["cpu_percent"][0, :4].tolist() == [0, 1, 1, 3]
    assert set(packed["ram_percent"].ravel()) == {25}
    with pytest.raises(ValueError, match="has the samples of those days"):
        pack.bitbrains(raw, date(2013, 9, 1), 1)

    cloud, text = day.Cloud(day.arguments([str(tmp_path), "--hosts=2", "--plain"])), io.StringIO()
    cloud.write_metrics(text)
    guests = msgspec.convert(cloud.snapshot(), Snapshot).instances
    assert len(text.getvalue().splitlines()) == 1 + 288 * len(guests) > 1


def test_the_backtest_finds_a_daily_cycle_where_the_present_shows_none(tmp_path):
    busy = np.where(np.arange(1, 4033) % 288 > 252, 100, 0)
    sizes = {"vcpus": np.ones(20, int), "ram_mb": np.full(20, 1024)}
    np.savez(tmp_path / "bitbrains-fortnight.npz", cpu_percent=np.tile(busy, (20, 1)), **sizes)
    cloud, cpu = fortnight.build(tmp_path, 1)
    actual, forecasts = zip(
        *backtest.hourly_forecasts(msgspec.convert(cloud, Snapshot), cpu), strict=True
    )
    assert np.max(actual) == 35 * 2.5  # The host is at 62.5% for 35 samples.

    def missed(name):
        return backtest.scores(np.hstack([each[name] for each in forecasts]), np.hstack(actual))[1]

    assert missed("the same hours yesterday") < 20 < 80 < missed("the present lasts")


def test_a_section_on_traces_needs_their_folder(capsys, monkeypatch):
    monkeypatch.delenv("TRACES", raising=False)
    assert "fortnight" not in run.arguments([]).only
    with pytest.raises(SystemExit):
        run.arguments(["--only", "fortnight"])
    assert "needs TRACES" in capsys.readouterr().err
