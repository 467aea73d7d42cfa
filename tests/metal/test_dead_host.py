"""The guests of a host that loses its power restart elsewhere, through a real Nova."""

import json

from tests.support.lab import HOST, wait_for

DEAD = "compute-2"


def test_guests_are_evacuated_after_a_power_cut(metal, tmp_path):
    config, plan = tmp_path / "trimtab.conf", tmp_path / "plan.json"
    config.write_text(
        f"[DEFAULT]\nnova_conf = {metal.nova_conf}\n"
        "[applier]\njournal_dir = journals\npoll_interval = 1\nfence_silence = 10\n"
    )

    def trimtab(status, *words):
        done = metal.trimtab(*words, "--os-cloud", "lab", "--config", config)
        assert done.returncode == status, done.stdout + done.stderr
        return " ".join((done.stdout + done.stderr).split())

    group = metal.group("anti-affinity")
    running = metal.boot("running", DEAD, group=group, wait=False)
    stopped = metal.boot("stopped", DEAD, wait=False)
    metal.wait(running, stopped)
    mate = metal.boot("mate", "compute-1", group=group, wait=False)
    metal.virsh(DEAD, "destroy", stopped)  # It ignores the power button.
    metal.act(stopped, "os-stop", until="SHUTOFF")
    metal.wait(mate)
    metal.act(running, "lock")
    assert f"{DEAD} is up" in trimtab(2, "evacuate", DEAD)

    metal.cut_power(DEAD)
    try:
        metal.set_service(DEAD, forced_down=True)
        metal.act(running, "reboot", {"type": "HARD"})  # As its owner would. It never ends.
        assert "Data will be lost" in trimtab(0, "evacuate", DEAD, "-o", plan)
        assert f"{DEAD} is empty" in trimtab(0, "apply", plan, "--yes")

        inputs = [each["input_parameters"] for each in json.loads(plan.read_text())["actions"]]
        planned = {each["resource_id"]: each["destination_node"] for each in inputs}
        assert planned[running] == "compute-3"
        for ident, status in ((running, "ACTIVE"), (stopped, "SHUTOFF")):
            server = metal.server(ident)
            assert (server[HOST], server["status"]) == (planned[ident], status)
            assert (ident in metal.domains(planned[ident])) == (status == "ACTIVE")
            assert [record["status"] for record in metal.migrations(ident)] == ["done"]
            assert len(metal.placement.get(f"/allocations/{ident}").json()["allocations"]) == 2
        trimtab(0, "snapshot", "-o", tmp_path / "after.json")
        checked = metal.trimtab("check", tmp_path / "after.json")
        assert checked.returncode == 0, checked.stdout
    finally:
        metal.restore_power()
    for ident in (running, stopped):
        wait_for(lambda id=ident: metal.migrations(id)[0]["status"] == "completed", "the cleanup")
    assert not metal.domains(DEAD)
