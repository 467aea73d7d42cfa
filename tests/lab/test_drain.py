"""A host is drained through a real Nova, and then it is all undone."""

import json

from tests.support.lab import HOST

DRAINED = "compute-1"


def test_a_host_with_every_kind_of_guest_is_drained_and_filled_again(lab, tmp_path):
    config = tmp_path / "trimtab.conf"
    config.write_text(
        f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n"
        "[applier]\njournal_dir = journals\npoll_interval = 0.5\nscheduler_lag = 0\n"
    )

    def trimtab(*words):
        done = lab.trimtab(*words, "--os-cloud", "lab", "--config", config)
        assert done.returncode == 0, done.stdout + done.stderr

    def services():
        listed = lab.compute.get("/os-services?binary=nova-compute").json()["services"]
        return {s["host"]: s["disabled_reason"] for s in listed if s["status"] == "disabled"}

    def guests():
        return {each["name"]: (each[HOST], each["status"]) for each in lab.servers()}

    group = lab.group("anti-affinity")
    ids = {name: lab.boot(name, DRAINED, wait=False) for name in ("running", "paused", "stopped")}
    ids["grouped"] = lab.boot("grouped", DRAINED, group=group)
    ids["mate"] = lab.boot("mate", "compute-2", group=group)
    lab.wait(*ids.values())
    lab.act(ids["paused"], "pause", until="PAUSED")
    lab.act(ids["stopped"], "os-stop", until="SHUTOFF")
    broken = dict.fromkeys(("compute-4", "compute-5", "compute-6"), "broken DIMM")
    for host, reason in broken.items():
        lab.set_service(host, status="disabled", disabled_reason=reason)
    before, drain, back = guests(), tmp_path / "drain.json", tmp_path / "back.json"

    trimtab("drain", DRAINED, "compute-6", "-o", drain)
    trimtab("apply", drain, "--yes")

    moves, drained = json.loads(drain.read_text())["moves"], guests()
    kinds = {move["instance_name"]: move["migration_type"] for move in moves}
    assert kinds == {"running": "live", "paused": "live", "stopped": "cold", "grouped": "live"}
    for move in moves:
        name = move["instance_name"]
        assert drained[name] == (move["destination"], before[name][1])
    assert drained["grouped"][0] == "compute-3"
    assert services() == {**broken, DRAINED: "watcher_maintaining"}

    trimtab("undo", drain, "-o", back)
    trimtab("apply", back, "--yes")

    assert guests() == before
    assert services() == broken
