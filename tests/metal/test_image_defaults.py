"""libvirt's defaults among a server's image properties do not count for Nova's filters."""

from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.guests import guests_of
from trimtab.cloud.reading.reader import read_cloud
from trimtab.model.image_properties import looks_like_driver_defaults


def test_only_what_the_image_had_limits_a_drain(metal, tmp_path):
    metal.aggregate("q35", metal.hosts, {"hw_machine_type": "q35"})
    metal.aggregate("sata", ["compute-3"], {"hw_disk_bus": "sata"})
    plain = metal.boot("plain", "compute-1", wait=False)
    scsi = metal.boot("scsi", "compute-1", image=metal.new_image("scsi", {"hw_disk_bus": "scsi"}))
    metal.wait(plain)
    shown = metal.server(plain)["image"]["properties"]
    assert looks_like_driver_defaults(shown) and shown["hw_machine_type"] != "q35"
    guests = guests_of(read_cloud(connect("lab")))
    assert [guests[each].image.properties for each in (plain, scsi)] == [
        {},
        {"hw_disk_bus": "scsi"},
    ]

    cloud, plan = tmp_path / "cloud.json", tmp_path / "plan.json"
    for command in (
        ("snapshot", "--os-cloud", "lab", "--nova-conf", metal.nova_conf, "-o", cloud),
        ("check", cloud),
        ("drain", cloud, "compute-1", "-o", plan),
        ("apply", plan, "--os-cloud", "lab", "--yes"),
    ):
        done = metal.trimtab(*command)
        assert done.returncode == 0, done.stdout + done.stderr
    assert metal.host_of(plain) != "compute-1"
    assert metal.host_of(scsi) == "compute-2"
