"""The commands that `replay --recommend` prints, run with Watcher's real client."""

import os
import subprocess

from tests.support.command import trimtab
from tests.support.lab import wait_for
from tests.support.served import Served, upstream_bin
from trimtab.api import read_snapshot
from trimtab.sandbox.server import Sandbox


def test_they_set_up_the_automation_that_was_replayed(tmp_path):
    cloud, day = tmp_path / "cloud.json", tmp_path / "day.csv"
    assert trimtab("demo", "--hosts", 9, "-o", cloud, "--metrics", day).status == 0
    given = "--exclude", "host=node-001", "-p", "cross_zones=yes", "--interval", 1800, "--hours", 2
    done = trimtab("replay", cloud, "--metrics", day, *given, "--recommend", 50, "--format", "json")
    replay = done.json()
    script = "\n".join(replay["recommendation"]["commands"])
    with (
        Sandbox(read_snapshot(cloud)) as sandbox,
        Served(tmp_path / "served", cloud=sandbox.environment) as served,
    ):
        env = served.client_env | {"PATH": f"{upstream_bin()}:{os.defpath}"}
        subprocess.run(["sh", "-ec", script], env=env, check=True)
        wait_for(lambda: served.call("GET", "/v1/action_plans").json()["action_plans"], "a plan")
        (audit,) = served.call("GET", "/v1/audits/detail").json()["audits"]
    assert (audit["audit_type"], audit["interval"]) == ("CONTINUOUS", "1800")
    assert audit["auto_trigger"] and "node-001" in str(audit["scope"])
    assert audit["parameters"] | {"max_migrations": 10} == replay["parameters"]
