"""The counts of `trimtab capacity` are what a real Nova boots, before and after defragmenting."""

import json

from tests.support.lab import HOSTS, TASK, wait_for

ZONES = {"east": HOSTS[:3], "west": HOSTS[3:5]}


def test_nova_boots_as_many_as_capacity_counts(lab, tmp_path):
    config, plan = tmp_path / "trimtab.conf", tmp_path / "plan.json"
    config.write_text(
        f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n"
        "[applier]\njournal_dir = journals\npoll_interval = 0.5\nscheduler_lag = 0\n"
    )

    def trimtab(*words):
        done = lab.trimtab(*words, "--os-cloud", "lab", "--config", config)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def capacity(*words):
        found = json.loads(trimtab("capacity", "--flavor", "large", *words, "--format", "json"))
        return {group["name"]: group["flavors"][0] for group in found["groups"] if group["flavors"]}

    def booted(zone):
        """Boots until Nova refuses, and deletes the guests again."""
        ids = []
        while True:
            ids.append(lab.boot("large", flavor="large", zone=zone, wait=False))
            server = wait_for(lambda: _settled(lab.server(ids[-1])), "the boot to end")
            if server["status"] == "ERROR":
                assert "No valid host" in server["fault"]["message"]
                lab.delete(*ids)
                wait_for(lambda: not _hold_room(lab, ids), "Placement to release the room")
                return len(ids) - 1

    for name, hosts in ZONES.items():
        lab.aggregate(name, hosts, zone=name)
    lab.set_service(HOSTS[5], status="disabled")
    sizes = [_ram_mb(lab, host) for host in HOSTS[:5]]
    # A host holds one large guest, but not beside a small one.
    lab.flavor("large", ram_mb=int(0.7 * min(sizes)))
    lab.flavor("small", ram_mb=int(0.4 * min(sizes)))
    lab.wait(*(lab.boot("small", host, flavor="small", wait=False) for host in HOSTS[:4]))

    before = capacity("--max-migrations", 1)
    assert {name: row["fit"] for name, row in before.items()} == {"": 1, "east": 0, "west": 1}
    assert [booted(zone) for zone in ZONES] == [before[zone]["fit"] for zone in ZONES]
    assert before["east"]["defragmented"] == {"more": 1, "moves": 1}

    given = ("-p", "flavor=large", "-p", "zone=east", "-p", "max_migrations=1")
    trimtab("plan", "-s", "defragment", *given, "-p", "ceiling=null", "-o", plan)
    trimtab("apply", plan, "--yes")

    after = capacity()
    assert {name: row["fit"] for name, row in after.items()} == {"": 2, "east": 1, "west": 1}
    assert (booted("east"), booted(None)) == (after["east"]["fit"], after[""]["fit"])


def _settled(server):
    """Nova records the fault a moment after the status."""
    return (server["status"] == "ACTIVE" or "fault" in server) and server[TASK] is None and server


def _hold_room(lab, ids):
    return any(lab.placement.get(f"/allocations/{each}").json()["allocations"] for each in ids)


def _ram_mb(lab, host):
    ram = lab.placement.get(f"{lab.provider(host)}/inventories/MEMORY_MB").json()
    return (ram["total"] - ram["reserved"]) * ram["allocation_ratio"]
