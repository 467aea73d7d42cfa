import json

import pytest
from typer.testing import CliRunner

from tests.support.clouds import USUAL_FILTERS, Cloud
from trimtab.cli.main import app
from trimtab.demo.generate import generate_cloud
from trimtab.queries.topology import topology

E7 = {"aggregate_instance_extra_specs:cpu": "e7"}


def pooled(specs=E7, filters=USUAL_FILTERS, scheduler=None, **metadata):
    cloud = Cloud("a", "b", filters=filters, **scheduler or {})
    return cloud.aggregate("fast", "a", cpu="e7", **metadata).guest("x", "a", specs=specs)


@pytest.mark.parametrize(
    ("cloud", "expected"),
    [
        (pooled(), []),
        (pooled().guest("y", "b"), [("open_pool", "fast")]),
        (pooled(filter_tenant_id="finance").guest("y", "b"), []),
        (pooled(instance_type="flavor-x").guest("y", "b"), []),
        (pooled().guest("y", "a", specs=E7, gib=65), [("flavor_fits_no_host", "flavor-y")]),
        (pooled().guest("y", "a", specs=E7, gib=64), []),  # The host is only full.
        (
            pooled({"aggregate_instance_extra_specs:cpu": "e5"}),
            [("flavor_fits_no_host", "flavor-x")],
        ),
        (pooled({"cpu": "e7"}), [("unscoped_extra_spec", "flavor-x")]),
        (
            pooled(filters=["ComputeFilter"]),
            [("unread_extra_spec", "flavor-x"), ("unread_metadata", "fast")],
        ),
        (pooled(colour="red"), [("unread_metadata", "fast")]),
        (pooled(ram_allocation_ratio="2"), [("unread_metadata", "fast")]),
        (pooled(filters=[*USUAL_FILTERS, "AggregateRamFilter"], ram_allocation_ratio="2"), []),
        (pooled(brand="HP"), [("unread_metadata", "fast")]),
        (pooled(filters=[*USUAL_FILTERS, "AggregateHintFilter"], brand="HP"), []),
        (pooled(os_type="windows", cpu_weight_multiplier="2"), []),
        (pooled(**{"trait:CUSTOM_A": "required"}), [("unread_metadata", "fast")]),
        (pooled(availability_zone="nova"), [("default_zone_named", "nova")]),
        (pooled(availability_zone="east").zone("west", "a"), [("host_in_two_zones", "a")]),
    ],
)
def test_mistakes(cloud, expected):
    assert [(each.kind, each.subject) for each in topology(cloud.snapshot()).mistakes] == expected


def test_the_demo_cloud_has_none():
    assert topology(generate_cloud()).mistakes == []


def test_load_and_room_are_those_of_the_hosts_in_service():
    cloud = Cloud("a").host("b", vcpus=48, cell="two").host("off", status="disabled").host("c")
    cloud.guest("x", "a", cores=8, used_gib=2).guest("y", "off", cores=16).guest("z", "c", None)
    found = topology(cloud.zone("east", "a", "b", "off").snapshot())
    east, nova = found.zones
    assert (east.hosts, east.instances) == (["a", "b", "off"], 2)
    assert (east.cpu_percent, east.ram_percent) == (12.5, 100 * 2 / 128)
    assert east.free == {"VCPU": 4 * 64 - 8, "MEMORY_MB": 126 * 1024, "DISK_GB": 3990}
    assert (nova.cpu_percent, nova.unmeasured, found.cells[0].unmeasured) == (None, 1, 1)
    assert found.cells[0].cpu_percent == 25
    assert [(cell.name, len(cell.hosts)) for cell in found.cells] == [(None, 3), ("two", 1)]


def test_the_commands(tmp_path):
    file = str(pooled(colour="\x1b[31m").write(tmp_path / "cloud.json"))

    def run(*args):
        return CliRunner().invoke(app, [args[0], file, *args[1:]])

    assert "cpu=e7, colour=\\x1b[31m" in run("topology").stdout
    assert (
        json.loads(run("topology", "--format", "json").stdout)["mistakes"][0]["subject"] == "fast"
    )
    most = run("place", "--flavor", "flavor-x", "--count", "max", "--format", "json")
    assert (most.exit_code, json.loads(most.stdout)["placed"]) == (0, 31)
    short = run("place", "--flavor", "flavor-x", "--count", "32")
    assert short.exit_code == 1 and "room for only 31 of 32" in short.stdout
    for flag, value in (("--count", "lots"), ("--hint", "brand")):
        assert f"{flag}: expected" in str(run("place", "--flavor", "x", flag, value).exception)
