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


def test_a_latecomer_and_a_locked_guest_each_fail_a_drain(lab, tmp_path):
    lab.reset()
    config, plan = tmp_path / "trimtab.conf", tmp_path / "drain.json"
    config.write_text("[applier]\njournal_dir = journals\npoll_interval = 0.5\n")
    common = ("--os-cloud", "lab", "--config", config, "--nova-conf", lab.nova_conf)

    def drain():
        assert lab.trimtab("drain", DRAINED, "-o", plan, *common).returncode == 0

    def apply():
        done = lab.trimtab("apply", plan, "--yes", *common)
        return done.returncode, " ".join(done.stdout.split())

    early = lab.boot("early", DRAINED)
    drain()
    late = lab.boot("late", DRAINED)
    status, said = apply()
    assert (status, lab.host_of(late)) == (1, DRAINED) and lab.host_of(early) != DRAINED
    assert f"{DRAINED} still has 1 guest: late ({late})." in said
    assert f"openstack compute service set --enable {DRAINED} nova-compute" in said

    lab.act(late, "lock")
    drain()  # The host is disabled and its guest cannot move, so this plan has no action.
    status, said = apply()
    assert status == 1 and f"{DRAINED} still has 1 guest: late ({late}, locked)." in said

    lab.act(late, "unlock")
    drain()
    status, said = apply()
    assert status == 0 and said.endswith(f"{DRAINED} is empty.")
