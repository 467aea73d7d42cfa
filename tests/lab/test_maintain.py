"""`trimtab maintain` against a real Nova: locks, stops, starts, and a real `kill -9`."""

import subprocess

from tests.support.lab import BIN, wait_for

HOOK = 'echo "$TRIMTAB_HOST" >> hooked; until [ -e go ]; do sleep 0.2; done'


def test_a_run_that_is_killed_during_its_hook_is_finished_by_the_same_command(lab, tmp_path):
    group = lab.group("affinity")
    pair = [lab.boot(name, "compute-1", group=group) for name in ("one", "two")]
    lab.act(locked := lab.boot("locked", "compute-1"), "lock")
    command = [BIN / "trimtab", "maintain", "compute-1", "--hook", HOOK, "--reason", "CHG-1"]
    command += ["--on-blocked", "stop", "-p", "move_locked=true", "--settle", "0", "--yes"]
    (config := tmp_path / "trimtab.conf").write_text("[applier]\npoll_interval = 0.5\n")
    command += ["--os-cloud", "lab", "--nova-conf", lab.nova_conf, "--config", config]
    place = {"cwd": tmp_path, "env": lab.env | {"XDG_STATE_HOME": str(tmp_path)}}

    def states():
        return {(each["status"], each["locked"]) for each in map(lab.server, pair)}

    def service():
        (found,) = lab._services("&host=compute-1")
        return found["status"], found["disabled_reason"]

    try:
        with subprocess.Popen(command, **place) as first:
            try:
                wait_for(
                    lambda: (tmp_path / "hooked").exists() or first.poll() is not None, "the hook"
                )
            finally:
                first.kill()
        assert (states(), service()) == ({("SHUTOFF", True)}, ("disabled", "CHG-1"))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **place) as second:
            try:
                assert any("following the hook" in line for line in second.stdout)
                (tmp_path / "go").touch()
                assert "Patched 1 of 1 host" in second.stdout.read()
                assert second.wait() == 0
            finally:
                second.kill()
    finally:
        (tmp_path / "go").touch()
    assert (tmp_path / "hooked").read_text() == "compute-1\n"
    assert (states(), service()) == ({("ACTIVE", False)}, ("enabled", None))
    assert lab.host_of(locked) != "compute-1"
    assert lab.server(locked)["locked"]
