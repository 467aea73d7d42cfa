"""trimtab's own commands, against the sandbox; and its state file."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace
from typer.testing import CliRunner

from tests.support.clouds import Cloud
from tests.support.sandbox import Client, cloud_of, sandbox_process
from trimtab.cli.main import app
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect
from trimtab.cloud.fake.copying import ScriptedOutcome
from trimtab.cloud.protocol import SystemClock
from trimtab.cloud.reading.ports import PORTS_UNKNOWN
from trimtab.demo.generate import generate_cloud
from trimtab.errors import InputError
from trimtab.formats.files import read_plan, read_snapshot
from trimtab.sandbox.server import Sandbox
from trimtab.sandbox.state import read_state


def trimtab(*args):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def read_back(tmp_path, *options):
    trimtab("snapshot", "-o", tmp_path / "read.json", *options)
    return read_snapshot(tmp_path / "read.json")


def test_a_copy_shows_its_bytes_and_post_copy_and_an_error_are_as_in_nova(serve):
    nova = serve(Cloud("a", "b").guest("g", "a").snapshot())
    outcome = ScriptedOutcome(100, error_after_rollback=True, post_copy=True, forced_seconds=100)
    nova.sandbox.world.migrations.script = lambda *_: outcome
    cloud = RealCloud(connect(None))

    def after(request, *args):
        request(*args)
        nova.settle()
        return max(cloud.migrations_of("g"), key=lambda record: record.id)

    running = after(cloud.migrate, "g", "b", "live")
    assert cloud.copy_stats(running).memory_remaining == 0.75 * 2 * 2**30
    assert after(cloud.abort, running).status == cloud.guest("g").state == "error"
    assert cloud.is_running("g")
    after(cloud.reset_state, "g")
    forced = after(cloud.force_complete, after(cloud.migrate, "g", "b", "live"))
    assert (forced.status, cloud.copy_stats(forced)) == ("running (post-copy)", None)
    assert cloud.migrations_in_flight() == [forced]
    assert [each.status for each in cloud.snapshot().migrations] == ["error", forced.status]


def odd_cloud():
    cloud = Cloud(filters=["ComputeFilter", "AggregateHintFilter"], aggregate_hint_keys=["rack"])
    cloud.host("a/1", cell="one", storage_domain="ceph", inventories={"PCPU": {"total": 8}})
    cloud.host("nœud 2", state="down", status="disabled", disabled_reason="fan", traits=["HW_X"])
    cloud.host("c", reserved={"memory_mb": 512}, capabilities={"hypervisor_hostname": "c.lan"})
    cloud.host("leaky", allocated={"VCPU": 3})
    peaks = {"cpu_percent": 10.25, "ram_mb": 700, "cpu_percent_peak": 80.5, "ram_mb_peak": 900}
    cloud.guest("Peaky", "c", vcpus=4, usage=peaks, properties={"trait:HW_X": "required"})
    cloud.guest("unmeasured", "c", None, volume_backed=True, unverified=["a vGPU"], locked=True)
    cloud.guest("on-volume", "c", volume_backed=True, properties={"os_type": "linux"})
    cloud.guest("wired", "c", sriov_ports=["direct"], segments=["s1"], properties={})
    cloud.guest("lost", "c", power_state="NOSTATE", properties={})
    moved = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    cloud.guest(
        "pinned", "a/1", specs={"hw:cpu_policy": "dedicated"}, properties={}, last_moved_at=moved
    )
    cloud.migration("pinned", "a/1", "c", status="failed", at=moved)
    return cloud.zone("east", "c").group("anti-affinity", "Peaky", max_server_per_host=2).snapshot()


@pytest.mark.parametrize("make", [lambda: generate_cloud(12), odd_cloud])
def test_a_snapshot_reads_back_as_it_was_given(serve, tmp_path, make):
    serve(given := make())
    read = read_back(tmp_path)
    assert cloud_of(read) == cloud_of(given)
    assert read.migrations == given.migrations
    assert {h.name: h.allocated for h in read.hosts if h.name == "leaky"} == {
        host.name: host.allocated for host in given.hosts if host.allocated
    }
    assert not any("filters" in warning for warning in read.warnings)


def test_no_sandbox_passes_for_the_cloud_that_it_copies_or_for_another(serve, tmp_path):
    given, ids = generate_cloud(2), set()
    for _ in range(2):
        serve(given)
        ids.add(read_back(tmp_path).cloud.id)
    assert len(ids - {given.cloud.id}) == 2


def test_a_refresh_sees_what_changed(serve, tmp_path):
    nova = serve(Cloud("a", "b").guest("x", "a").guest("y", "a").guest("z", "a").snapshot())
    read_back(tmp_path)
    nova.delete("x")
    nova.do("y", "os-stop")
    nova.boot("new", flavor="flavor-z")
    refreshed = read_back(tmp_path, "--refresh", tmp_path / "read.json")
    states = {guest.name: guest.state for guest in refreshed.instances}
    assert states == {"y": "stopped", "z": "active", "new": "active"}


class FastClock(SystemClock):
    def seconds(self):
        return 20 * super().seconds()


def test_plan_and_apply_cool_the_sandbox(serve, tmp_path):
    cloud = Cloud("a", "b").guest("x", "a", cores=6).guest("y", "a", cores=5)
    nova = serve(cloud.snapshot(), clock=FastClock())
    plan, config = tmp_path / "plan.json", tmp_path / "trimtab.conf"
    config.write_text("[applier]\npoll_interval = 0.1\n")
    trimtab("plan", "-p", "threshold=50", "-o", plan)
    (move,) = read_plan(plan).moves
    trimtab("apply", plan, "--yes", "--config", config)
    assert nova.host_of(move.instance) == "b"
    after = json.loads(trimtab("plan", "-p", "threshold=50", "--format", "json"))
    assert after["outcome"] == "nothing_to_do"
    read_back(tmp_path)
    assert "none breaks a rule" in trimtab("check", tmp_path / "read.json")


def test_the_state_is_a_snapshot_and_survives_a_restart(serve, tmp_path):
    state = tmp_path / "state.json"
    cloud = Cloud("a", "b").host("leaky", status="disabled", allocated={"VCPU": 3})
    nova = serve(cloud.guest("x", "a").guest("y", "a").snapshot(), state=state)
    nova.aggregate("pool", ["b"], {"cpu": "e7"})
    nova.compute.post("/flavors/flavor-x/os-extra_specs", json={"extra_specs": {"cpu": "e5"}})
    stranded = nova.boot("stranded", flavor="flavor-x")
    nova.compute.post("/os-keypairs", json={"keypair": {"name": "k", "public_key": "ssh-rsa AAAA"}})
    nova.do("y", "resize", {"flavorRef": nova.flavor("wide", 8, disk_gb=10)})
    nova.compute.delete("/flavors/wide")
    assert "none breaks a rule" in CliRunner().invoke(app, ["check", str(state)]).stdout
    before = read_back(tmp_path)
    nova.sandbox.stop()

    snapshot, extras = read_state(state)
    assert snapshot.cloud.id == before.cloud.id  # So a plan made from the file can be applied.
    nova = serve(snapshot, state=state, extras=extras)
    after = read_back(tmp_path)
    assert (after.cloud.id, after.aggregates) == (before.cloud.id, before.aggregates)
    assert {h.name: h.allocated["VCPU"] for h in after.hosts} == {"a": 1, "b": 8, "leaky": 3}
    assert [nova.server(each)["status"] for each in ("y", stranded)] == ["ACTIVE", "ERROR"]
    assert nova.server("x")["flavor"]["extra_specs"] == {}
    flavors = nova.compute.get("/flavors/detail").json()["flavors"]
    assert {f["id"]: f["extra_specs"] for f in flavors} == {
        "flavor-x": {"cpu": "e5"},
        "flavor-y": {},
    }
    assert nova.call("GET", "/os-keypairs/k").ok


def test_a_move_that_awaited_confirmation_can_be_confirmed(serve):
    cloud = Cloud("a", "b").guest("x", "b", state="resized")
    nova = serve(
        cloud.migration("x", "a", "b", status="finished", migration_type="cold").snapshot()
    )
    assert (nova.do("x", "confirmResize"), nova.server("x")["status"]) == (204, "ACTIVE")


def test_the_command_serves_the_demo_and_goes_on_from_its_state(tmp_path):
    with sandbox_process("--state", tmp_path / "state.json") as variables:
        Client(variables).aggregate("orc", ["node-001"])
    with sandbox_process("--state", tmp_path / "state.json") as variables:
        last = Client(variables).compute.get("/os-aggregates").json()["aggregates"][-1]
    assert (last["name"], last["hosts"]) == ("orc", ["node-001"])


def test_it_does_not_start_where_it_would_do_harm_or_mislead(serve, tmp_path):
    file = Cloud("a").write(tmp_path / "cloud.json")
    given, before = read_snapshot(file), file.read_bytes()
    for args, message in (([file], "is also an input"), ([], "would overwrite it")):
        result = CliRunner().invoke(app, ["sandbox", *map(str, args), "--state", str(file)])
        assert message in str(result.exception) and file.read_bytes() == before
    with pytest.raises(InputError, match="cannot listen on port"):
        Sandbox(given, int(serve(given).sandbox.url.rpartition(":")[2]))
    with pytest.raises(InputError, match="BlazarFilter"):
        Sandbox(
            replace(given, scheduler=replace(given.scheduler, enabled_filters=("BlazarFilter",)))
        )


@pytest.mark.parametrize("own", [[], [f"The cloud lists no Neutron, {PORTS_UNKNOWN} for 1 guest."]])
def test_a_refresh_warns_only_of_what_the_served_snapshot_does(serve, tmp_path, own):
    serve(replace(generate_cloud(2), warnings=own))
    first = read_back(tmp_path)
    again = read_back(tmp_path, "--refresh", tmp_path / "read.json")
    assert again.warnings == first.warnings == own
