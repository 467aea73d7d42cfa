"""Memory readings in GiB, where MB are meant, must not make a full host look empty."""

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.audit.pipeline import make_plan
from trimtab.errors import MetricsError

BY_RAM = {"metrics": "instance_ram_usage", "threshold": 80}


def cloud_with(*ram_mb):
    cloud = Cloud(*"AB")
    for number, reading in enumerate(ram_mb):
        cloud.guest(f"g{number}", "A", gib=15, usage={"cpu_percent": 5, "ram_mb": reading})
    return cloud


def test_a_file_in_gib_stops_a_ram_plan_and_warns_a_drain(tmp_path):
    cloud, load = cloud_with(*[14_336] * 4).write(tmp_path / "cloud.json"), tmp_path / "load.csv"
    rows = (f"2026-01-05T10:00:00Z,g{number},5,14\n" for number in range(4))
    load.write_text("timestamp,instance,cpu_percent,memory\n" + "".join(rows))
    result = trimtab("plan", cloud, "--metrics", load, "-p", "metrics=instance_ram_usage")
    assert result.status == 3
    assert "must be in MB" in result.err
    drain = trimtab("drain", cloud, "A", "--metrics", load, "--format", "json").json()
    assert any("must be in MB" in warning for warning in drain["warnings"])


def test_a_snapshot_in_gib_is_not_called_balanced():
    with pytest.raises(MetricsError, match="must be in MB"):
        make_plan(cloud_with(14, 14, 0, 8).snapshot(), "workload_balance", BY_RAM)


def test_one_small_reading_among_usual_ones_is_believed():
    plan = make_plan(cloud_with(14_000, 14_000, 3, 0).snapshot(), "workload_balance", BY_RAM)
    assert (plan.outcome, [w for w in plan.warnings if "RAM" in w]) == ("nothing_to_do", [])
