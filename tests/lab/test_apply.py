"""`trimtab apply` as an operator runs it, against a real Nova."""

import json
import signal
import subprocess
from datetime import UTC, datetime

import pytest

from tests.support.applying import action, move
from tests.support.lab import BIN, wait_for

SLOW = {"lab:seconds": "600"}


class Operator:
    def __init__(self, lab, folder):
        self.lab, self.folder, self.plan = lab, folder, folder / "plan.json"
        self.configure()

    def configure(self, **options):
        options = {"journal_dir": "journals", "poll_interval": 0.5, "scheduler_lag": 0, **options}
        lines = [f"{name} = {value}" for name, value in options.items()]
        text = "\n".join(["[DEFAULT]", f"nova_conf = {self.lab.nova_conf}", "[applier]", *lines])
        (self.folder / "trimtab.conf").write_text(text)

    def write(self, *entries):
        moves = [{"parents": [], **each} for each in entries if "instance" in each]
        actions = [each for each in entries if "action_type" in each]
        self.plan.write_text(json.dumps({"version": 1, "moves": moves, "actions": actions}))

    def run(self, *args):
        return self.lab.trimtab(*args, *self._common())

    def apply(self, *flags):
        """The exit status, and each action's result."""
        done = self.run("apply", self.plan, "--yes", "--format", "json", *flags)
        assert done.returncode in (0, 1), done.stderr
        return done.returncode, json.loads(done.stdout.splitlines()[-1])["results"]

    def start(self):
        command = [BIN / "trimtab", "apply", self.plan, "--yes", *self._common()]
        return subprocess.Popen(
            command,
            env=self.lab.env,
            stdout=subprocess.PIPE,
            text=True,
            # A test run in a script's background would hand down that Ctrl-C is ignored.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
        )

    def replan(self, cores, *parameters):
        """`cores` is how many each guest keeps busy, of its 4. Hosts have 32."""
        now, loads = datetime.now(UTC).isoformat(timespec="seconds"), self.folder / "loads.csv"
        rows = [f"{now},{guest},{25 * busy}" for guest, busy in cores.items()]
        loads.write_text("\n".join(["timestamp,instance,cpu_percent", *rows]))
        flags = [word for each in parameters for word in ("-p", each)]
        done = self.run("plan", "--metrics", loads, "-o", self.plan, *flags)
        assert done.returncode in (0, 1), done.stderr
        return json.loads(self.plan.read_text())

    def _common(self):
        return ["--os-cloud", "lab", "--config", self.folder / "trimtab.conf"]


@pytest.fixture
def operator(lab, tmp_path):
    return Operator(lab, tmp_path)


def statuses(results):
    return [result["status"] for result in results.values()]


def records(lab, guest):
    return [record["status"] for record in lab.migrations(guest)]


def read_until(process, words):
    assert any(words in line for line in process.stdout), f"it ended without saying {words!r}"


def test_snapshot_plan_apply_and_then_nothing_is_left(lab, operator):
    flavor = lab.flavor("four", vcpus=4)
    guests = [lab.boot(f"busy-{n}", "compute-1", flavor=flavor, wait=False) for n in range(4)]
    lab.wait(*guests)
    cores, snapshot = dict.fromkeys(guests, 4), operator.folder / "cloud.json"
    assert operator.run("snapshot", "-o", snapshot).returncode == 0
    plan = operator.replan(cores, "threshold=30")
    assert len(plan["moves"]) == 2
    assert lab.trimtab("check", snapshot, operator.plan).returncode == 0

    assert operator.apply("--dry-run")[0] == 0
    assert not any(records(lab, guest) for guest in guests)
    status, results = operator.apply()
    assert (status, statuses(results)) == (0, ["done", "done"])
    for each in plan["moves"]:
        assert lab.host_of(each["instance"]) == each["destination"]
        assert records(lab, each["instance"]) == ["completed"]
    assert statuses(operator.apply()[1]) == ["already", "already"]
    assert operator.replan(cores, "threshold=30")["outcome"] == "nothing_to_do"
    lab.delete(*guests)


def test_the_next_plan_avoids_what_moved_and_what_failed(lab, operator):
    flavor = lab.flavor("four-more", vcpus=4)
    failing = lab.boot("failing", "compute-1", flavor=flavor, metadata={"lab:fail": "rollback"})
    fresh = lab.boot("fresh", "compute-1", flavor=flavor)
    moved = lab.boot("moved", "compute-3", flavor=flavor)
    operator.write(move(failing, "compute-1", "compute-2"), move(moved, "compute-3", "compute-1"))
    assert statuses(operator.apply()[1]) == ["failed", "done"]
    for host in lab.hosts[3:]:
        lab.set_service(host, status="disabled")
    try:  # Only a busy guest's leaving cools compute-1.
        for busy in (failing, moved):
            cores = {failing: 1, moved: 1, fresh: 1, busy: 4}
            plan = operator.replan(cores, "threshold=13")
            assert [(m["instance"], m["destination"]) for m in plan["moves"]] == [
                (fresh, "compute-3")
            ]
        plan = operator.replan(cores, "threshold=13", "cooldown=0", "failure_cooldown=0")
        assert [each["instance"] for each in plan["moves"]] == [moved]
    finally:
        for host in lab.hosts[3:]:
            lab.set_service(host, status="enabled")


def test_a_refused_a_rolled_back_and_a_stalled_migration(lab, operator):
    scripts = ({"lab:fail": "precheck"}, {"lab:fail": "rollback"}, SLOW)
    sources = dict(zip(lab.hosts, scripts, strict=False))
    guests = {host: lab.boot("unlucky", host, metadata=each) for host, each in sources.items()}
    operator.write(*(move(guest, host, "compute-6") for host, guest in guests.items()))
    operator.configure(deadline=5, deadline_per_gib=0, stall_timeout=1)
    status, results = operator.apply()
    assert (status, statuses(results)) == (1, ["failed"] * 3)
    for result, words in zip(
        results.values(), ("lab:fail=precheck", "rolled back", "deadline"), strict=True
    ):
        assert words in result["reason"]
    assert [records(lab, g) for g in guests.values()] == [["error"], ["failed"], ["cancelled"]]
    assert [lab.host_of(guest) for guest in guests.values()] == list(guests)

    operator.write(move(guests["compute-3"], "compute-3", "compute-6"))
    operator.configure(
        deadline=1, deadline_per_gib=0, stall_timeout=1, on_deadline="force_complete"
    )
    assert operator.apply()[0] == 0
    assert lab.host_of(guests["compute-3"]) == "compute-6"


def test_a_guest_in_error_stops_the_run(lab, operator):
    broken = lab.boot("broken", "compute-4", metadata={"lab:fail": "error"})
    spared = lab.boot("spared", "compute-4")
    operator.write(move(broken, "compute-4", "compute-5"), move(spared, "compute-4", "compute-5"))
    status, results = operator.apply()
    assert (status, statuses(results)) == (1, ["failed", "not_started"])
    assert "in ERROR on compute-4" in results["move-1"]["reason"]
    assert records(lab, spared) == []


def test_a_host_is_disabled_and_drained_live_and_cold_and_a_group_holds(lab, operator):
    group = lab.group("anti-affinity")
    first, second = (lab.boot("member", host, group=group) for host in ("compute-5", "compute-2"))
    cold = lab.boot("cold", "compute-5")
    service = {"resource_name": "compute-5", "disabled_reason": "new disks"}
    operator.write(
        action("change_nova_service_state", "off", state="disabled", **service),
        action("stop", "stop", resource_id=cold),
        action("migrate", "pick", resource_id=cold, source_node="compute-5", migration_type="cold"),
        action("change_nova_service_state", "on", ["pick", "move-2"], state="enabled", **service),
        move(first, "compute-5", "compute-2"),
        move(first, "compute-5", "compute-3"),
        move(second, "compute-2", "compute-3", parents=["move-2"]),
    )
    _, results = operator.apply()
    assert {ident for ident, each in results.items() if each["status"] != "done"} == {
        "move-1",
        "move-3",
    }
    assert all("AntiAffinity" in results[ident]["reason"] for ident in ("move-1", "move-3"))
    assert [records(lab, g) for g in (first, second, cold)] == [["completed"], [], ["confirmed"]]
    assert lab.host_of(cold) == results["pick"]["destination"] != "compute-5"
    assert lab.server(cold)["status"] == "SHUTOFF"


def test_a_run_that_is_killed_or_left_is_finished_by_the_same_command(lab, operator):
    slow, cold = lab.boot("slow", "compute-1", metadata=SLOW), lab.boot("cold", "compute-2")
    last = lab.boot("last", "compute-1")
    operator.write(
        move(slow, "compute-1", "compute-6"),
        move(cold, "compute-2", "compute-6", migration_type="cold"),
        move(last, "compute-1", "compute-6", parents=["move-1"]),
    )
    operator.configure(poll_interval=60)  # It is killed before it can see anything end.
    with operator.start() as process:
        try:
            wait_for(lambda: records(lab, cold) == ["finished"], "the cold move")
            second = operator.run("apply", operator.plan, "--yes")
        finally:
            process.kill()
    assert second.returncode == 2
    assert "another `trimtab apply` is running" in second.stderr
    assert lab.server(cold)["status"] == "VERIFY_RESIZE"

    operator.configure()
    with operator.start() as process:
        try:
            read_until(process, f"move-2 ({cold})  done")
            process.send_signal(signal.SIGINT)
            read_until(process, "Waiting for 1 action in flight")
            process.send_signal(signal.SIGINT)
            assert "move-1" in process.stdout.read().partition("Still in flight")[2]
            assert process.wait() == 1
        finally:
            process.kill()

    wait_for(lambda: records(lab, slow) == ["running"], "the slow move")
    path = f"/servers/{slow}/migrations/{lab.migrations(slow)[0]['id']}/action"
    lab.compute.post(path, json={"force_complete": None})
    status, results = operator.apply()
    assert (status, statuses(results)) == (0, ["done"] * 3)
    assert [records(lab, g) for g in (slow, cold, last)] == [
        ["completed"],
        ["confirmed"],
        ["completed"],
    ]


def test_a_moved_guest_that_placement_holds_on_two_hosts_is_named(lab, operator):
    guest = lab.boot("twice", "compute-1")
    operator.write(move(guest, "compute-1", "compute-2"))
    assert operator.apply()[0] == 0
    lab.allocate(lab.provider("compute-3"), {"MEMORY_MB": 512}, consumer=guest)
    done = operator.run("apply", operator.plan, "--yes")
    assert done.returncode == 1
    assert "but Placement holds it on compute-2, compute-3" in " ".join(done.stdout.split())
    operator.run("snapshot", "-o", cloud := operator.folder / "cloud.json")
    found = lab.trimtab("check", cloud)
    assert "twice" in found.stdout and "compute-3" in found.stdout, found.stderr
