"""`trimtab apply` on real libvirt. Guests leave the host `SLOW` at 2 MB a second."""

import json
import re
import shlex
import subprocess

import pytest

from tests.support.lab import BIN, wait_for

SLOW, FAST, OTHER = "compute-1", "compute-2", "compute-3"
THROTTLED = {"live_migration_bandwidth": 2, "live_migration_monitor_interval": 1}
IMPATIENT = {"stall_timeout": 3, "stall_passes": 1}


class Apply:
    """One run of the command, whose events can be read while it goes on."""

    def __init__(self, metal, folder, plan, **options):
        options = {"journal_dir": folder, "poll_interval": 0.5, **options}
        lines = "".join(f"{name} = {value}\n" for name, value in options.items())
        (folder / "trimtab.conf").write_text(f"[applier]\n{lines}")
        command = [BIN / "trimtab", "apply", plan, "--os-cloud", "lab", "--yes"]
        command += ["--format", "json", "--config", folder / "trimtab.conf"]
        self.process = subprocess.Popen(command, env=metal.env, stdout=subprocess.PIPE, text=True)
        self.events = []

    def until(self, words):
        """Read on to the first event whose message has these words."""
        for line in self.process.stdout:
            self.events.append(json.loads(line))
            if words in (self.events[-1].get("message") or ""):
                return
        pytest.fail(f"no event said {words!r}: {self.events}")

    def result(self):
        """That of the plan's first move."""
        self.events += map(json.loads, self.process.stdout)
        self.status = self.process.wait()
        return self.events[-1]["results"]["move-1"]

    def said(self, words):
        return any(words in (event.get("message") or "") for event in self.events)


@pytest.fixture
def apply(metal, tmp_path):
    """Start to apply a plan file, or a plan that moves one guest."""
    runs = []

    def start(guest=None, to=FAST, plan=None, **options):
        if not plan:
            move = {"instance": guest, "source": metal.host_of(guest), "destination": to}
            (plan := tmp_path / "plan.json").write_text(json.dumps({"moves": [move]}))
        runs.append(Apply(metal, tmp_path, plan, **options))
        return runs[-1]

    yield start
    for run in runs:
        run.process.kill()
        run.process.communicate()


@pytest.fixture
def boot(metal):
    """Boot a guest on `SLOW` with a load. It is deleted after the test."""
    guests = []

    def start(libvirt=None, **load):
        metal.configure(compute_1={"libvirt": THROTTLED | (libvirt or {})})
        guests.append(guest := metal.boot(f"guest-{len(guests)}", SLOW))
        metal.load(guest, **load)
        return guest

    yield start
    metal.delete(*guests)


BUSY = {"memory": 6, "dirty": 20}  # Each pass takes three seconds, for ever.


def runs_only_on(metal, guest, host):
    states = {each: metal.virsh(each, "domstate", guest, check=False) for each in metal.hosts}
    return {each: state for each, state in states.items() if state} == {host: "running"}


def test_a_drain_moves_running_paused_and_stopped_guests(metal, apply, tmp_path):
    guests = [metal.boot(name, FAST, wait=False) for name in ("running", "paused", "stopped")]
    metal.wait(*guests)
    running, paused, stopped = guests
    metal.load(running, cpu=1)
    metal.act(paused, "pause", until="PAUSED")
    metal.act(stopped, "os-stop", until="SHUTOFF")
    plan = tmp_path / "drain.json"
    planned = metal.trimtab("drain", FAST, "--os-cloud", "lab", "-o", plan)
    assert planned.returncode == 0, planned.stdout + planned.stderr
    assert "copies up to 128 MiB of RAM and 3 GiB of local disk" in planned.stdout

    run = apply(plan=plan)
    run.result()
    assert (run.status, run.events[-1]["empty_hosts"]) == (0, [FAST]), run.events
    assert [metal.server(each)["status"] for each in guests] == ["ACTIVE", "PAUSED", "SHUTOFF"]
    assert not metal.domains(FAST)
    assert metal.virsh(metal.host_of(paused), "domstate", paused) == "paused"
    assert metal.report(running)["cpu"] == 1  # A reboot would have made it forget.

    snapshot = tmp_path / "cloud.json"
    assert metal.trimtab("snapshot", "--os-cloud", "lab", "-o", snapshot).returncode == 0
    listed = json.loads(snapshot.read_text())["instances"]
    assert {each["id"] for each in listed if "last_move_seconds" in each} == {running, paused}
    metal.set_service(FAST, status="enabled")
    metal.delete(*guests)


def test_a_slow_copy_shows_its_progress_and_is_not_aborted_while_it_gains(metal, boot, apply):
    guest = boot(memory=47)
    run = apply(guest, deadline=1, deadline_per_gib=0, stall_timeout=18, stall_passes=1)
    assert run.result()["status"] == "done", run.events
    assert not run.said("asking Nova")
    reports = [event["progress"] for event in run.events if "progress" in event]
    assert reports[0]["percent"] < reports[-1]["percent"]
    assert reports[0]["bytes_left"] > reports[-1]["bytes_left"]
    assert any(report["seconds_left"] for report in reports)
    assert runs_only_on(metal, guest, FAST)


def test_a_copy_that_never_converges_is_stopped_early_and_the_guest_recovers(metal, boot, apply):
    guest = boot(**BUSY)
    result = apply(guest, **IMPATIENT).result()
    assert "trimtab aborted the migration. The guest wrote to its memory faster" in result["reason"]
    assert f"in ERROR on {SLOW}, but it still runs there" in result["reason"]
    assert (metal.server(guest)["status"], runs_only_on(metal, guest, SLOW)) == ("ERROR", True)
    program, *words = shlex.split(result["recovery_command"])
    command = [f"{metal.variables['LAB_BIN']}/{program}", "--os-cloud", "lab", *words]
    subprocess.run(command, env=metal.env, input=b"y\n", check=True)  # It asks first.
    metal.wait(guest)

    result = apply(guest, **IMPATIENT, reset_state_after_abort=True).result()
    assert result["reason"].endswith("trimtab cleared the ERROR that the abort left")
    assert (metal.server(guest)["status"], runs_only_on(metal, guest, SLOW)) == ("ACTIVE", True)


def test_the_error_of_someone_elses_abort_is_explained_and_not_cleared(metal, boot, apply):
    guest = boot(**BUSY)
    run = apply(guest, reset_state_after_abort=True)
    run.until("% copied")
    metal.compute.delete(f"/servers/{guest}/migrations/{metal.migrations(guest)[0]['id']}")
    assert f"the user {metal.user_id} aborted it" in run.result()["reason"]
    assert metal.server(guest)["status"] == "ERROR"


def test_a_force_complete_pauses_the_guest_and_says_so(metal, boot, apply):
    guest = boot(**BUSY)
    run = apply(guest, **IMPATIENT, on_deadline="force_complete")
    result = run.result()
    assert (run.status, run.said("That pauses the guest")) == (0, True), run.events
    assert f"paused the guest for up to {result['paused_seconds']} seconds" in result["reason"]
    assert runs_only_on(metal, guest, FAST)


def test_post_copy_is_left_to_end_even_past_the_deadline(metal, boot, apply):
    guest = boot({"live_migration_permit_post_copy": True}, memory=24, dirty=20)
    run = apply(guest, deadline=1, deadline_per_gib=0, stall_timeout=10)
    run.until("% copied")
    metal.virsh(SLOW, "migrate-setspeed", guest, 1, "--postcopy")
    path = f"/servers/{guest}/migrations/{metal.migrations(guest)[0]['id']}/action"
    metal.compute.post(path, json={"force_complete": None})
    result = run.result()
    assert (result["status"], run.said("running (post-copy)")) == ("done", True), run.events
    assert "by post-copy" in result["reason"]
    assert not run.said("asking Nova")
    assert runs_only_on(metal, guest, FAST)


def test_a_power_cut_of_the_source_is_never_reported_as_done(metal, boot, apply):
    guest = boot({"live_migration_permit_post_copy": True}, **BUSY)  # It saves a restart.
    run = apply(guest, to=OTHER, max_wait=25)
    run.until("% copied")
    metal.cut_power(SLOW)
    try:
        result = run.result()
        assert (run.status, result["status"]) == (1, "in_flight"), run.events
        assert result["reason"].endswith(f"its source {SLOW} is down")
    finally:
        metal.restore_power()
    wait_for(lambda: metal.migrations(guest)[0]["status"] == "error", "Nova to end the record")
    again = apply(plan=run.process.args[2])
    result = again.result()
    assert (again.events[0]["resumes"], result["status"]) == (True, "failed"), again.events
    assert re.search(f"The guest is (in ERROR )?on {SLOW}", result["reason"])
    assert "recovery_command" not in result
