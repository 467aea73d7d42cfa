"""What a real Nova does at the edges of an evacuation. tests/metal has the power cut."""

import json

import pytest

from tests.support.lab import HOST, wait_for

DEAD = "compute-1"


@pytest.fixture
def trimtab(lab, tmp_path):
    def run(status, *words, silence=0):
        # The ignored filter lets a plan through that Nova's scheduler then refuses.
        (config := tmp_path / "trimtab.conf").write_text(
            f"[DEFAULT]\nnova_conf = {lab.nova_conf}\n"
            "ignored_filters = AggregateInstanceExtraSpecsFilter\n"
            f"[applier]\njournal_dir = journals\npoll_interval = 0.5\nfence_silence = {silence}\n"
        )
        done = lab.trimtab(*words, "--os-cloud", "lab", "--config", config)
        assert done.returncode == status, done.stdout + done.stderr
        return " ".join(done.stdout.split())

    return run


def test_a_living_host_is_refused_and_guests_that_stay_are_named(lab, trimtab, tmp_path):
    plan = tmp_path / "plan.json"
    lab.aggregate("rare", [DEAD], {"pool": "rare"})
    lab.flavor("rare", extra_specs={"aggregate_instance_extra_specs:pool": "rare"})
    group = lab.group("affinity")
    ids = {
        "refused": lab.boot("refused", DEAD, flavor="rare", wait=False),
        "paused": lab.boot("paused", DEAD, wait=False),
        "grouped": lab.boot("grouped", DEAD, group=group, wait=False),
    }
    lab.wait(*ids.values())
    lab.act(ids["paused"], "pause", until="PAUSED")

    def guests():
        return {each["name"]: (each[HOST] != DEAD, each["status"]) for each in lab.servers()}

    lab.set_service(DEAD, forced_down=True)
    trimtab(0, "evacuate", DEAD, "-o", plan)
    left = {each["instance"] for each in json.loads(plan.read_text())["unresolved"]}
    assert left == {ids["paused"], ids["grouped"]}
    assert "still reports" in trimtab(1, "apply", plan, "--yes", silence=600)
    assert not lab.migrations()

    lab.run("down", DEAD)
    try:
        # The next steps that the plan names.
        lab.act(ids["paused"], "os-resetState", {"state": "active"})
        lab.compute.delete(f"/os-server-groups/{group}")
        trimtab(0, "evacuate", DEAD, "-o", plan)
        said = trimtab(1, "apply", plan, "--yes")
        assert "No valid host" in said and f"{DEAD} still has 1 guest: refused" in said
        assert guests() == {
            "refused": (False, "ERROR"),
            "paused": (True, "ACTIVE"),
            "grouped": (True, "ACTIVE"),
        }
    finally:
        lab.run("up")
        wait_for(lambda: all(each["status"] != "done" for each in lab.migrations()), "the cleanup")
        lab.set_service(DEAD, forced_down=False)
