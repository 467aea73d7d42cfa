"""Operators' own commands, typed into the real `nova` and `openstack` clients."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor

from tests.support.lab import BIN, ENDED, HOST, wait_for
from tests.support.manual import GROUPING_GUIDE, blocks, lines_for
from tests.support.sandbox import Client, environment_for, sandbox_process
from tests.support.sandbox_of_lab import snapshot_of
from trimtab.formats.files import write_json

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIOg3RIVSvDPxFYWzrSyaOx8DQ/ClNjU/VhR3fBpYUUGN test"
NETWORK = "a18d722f-1edf-4e17-a86d-a96c45fcaaaf"


class Terminal:
    def __init__(self, cloud, variables, clients, folder):
        self.cloud, self._folder = cloud, folder
        self._env = environment_for(variables)
        self._env["PATH"] = f"{BIN}:{clients}:{self._env['PATH']}"

    def __call__(self, command, status=0):
        """All that it prints, with each run of spaces as one."""
        done = subprocess.run(
            command, shell=True, env=self._env, cwd=self._folder, capture_output=True, text=True
        )
        assert status in (None, done.returncode), f"{command}\n{done.stdout}{done.stderr}"
        return " ".join((done.stdout + done.stderr).split())

    def boot(self, command, name):
        self(f"{command} {name}")
        (server,) = (each["id"] for each in self.cloud.servers() if each["name"] == name)
        wait_for(lambda: self.cloud.server(server)["status"] != "BUILD", f"{name} to be built")
        return self.cloud.server(server)

    def move(self, command, server, status):
        """The server's host afterwards."""
        known = len(self.cloud.migrations(server))

        def is_over():
            records = self.cloud.migrations(server)
            return len(records) > known and records[0]["status"] in {*ENDED, "finished"}

        self(command)
        wait_for(is_over, command)
        self.cloud.wait(server, status=status)
        return self.cloud.host_of(server)


def zones(sh, nic):
    sh("nova aggregate-create orc horde")
    sh("nova aggregate-add-host orc compute-2")
    assert "| orc | horde |" in sh("nova aggregate-list")
    assert "| orc | horde | 'compute-2' | 'availability_zone=horde'" in sh(
        "nova aggregate-show orc"
    )
    services = sh("nova service-list")
    assert "| nova-compute | compute-1 | nova | enabled | up |" in services
    assert "| nova-compute | compute-2 | horde | enabled | up |" in services
    sh("nova keypair-add --pub-key key.pub test")
    sh("nova flavor-create m1.micro 2 512 1 1")
    boot = f"nova boot --image {sh.cloud.image} --flavor 2 --key-name test {nic}"
    server = sh.boot(f"{boot} --availability-zone nova:compute-1", "my_server")
    assert (server["status"], server[HOST], server["key_name"]) == ("ACTIVE", "compute-1", "test")


def pools(sh, nic):
    assert "| horde | available |" in sh("nova availability-zone-list")
    assert "| nova | | 'availability_zone=nova' |" in sh("nova aggregate-create cpu/xeon-e7 nova")
    assert "| compute-4 | up | enabled |" in sh("nova hypervisor-list")
    assert "has been successfully added" in sh("nova aggregate-add-host cpu/xeon-e7 compute-4")
    boot = f"nova boot --image {sh.cloud.image} {nic}"
    forced = sh.boot(f"{boot} --flavor m1.micro --availability-zone nova:compute-4", "az-test-vm")
    assert (forced["status"], forced[HOST]) == ("ACTIVE", "compute-4")
    assert "'cpu=xeon-e7'" in sh("nova aggregate-set-metadata cpu/xeon-e7 cpu=xeon-e7")
    for cpu in ("xeon-e7", "xeon-e5"):
        sh(f"nova flavor-create cpu.{cpu} auto 4096 10 2")
        sh(f"nova flavor-key cpu.{cpu} set aggregate_instance_extra_specs:cpu={cpu}")
    assert '{"aggregate_instance_extra_specs:cpu": "xeon-e7"}' in sh("nova flavor-show cpu.xeon-e7")
    failed = sh.boot(f"{boot} --flavor cpu.xeon-e5", "e5-vm")
    assert failed["fault"]["message"].startswith("No valid host was found.")
    server = sh.boot(f"{boot} --flavor cpu.xeon-e7", "e7-vm")
    assert server[HOST] == "compute-4"
    listing = sh("nova list")
    assert "| e5-vm | ERROR | - | NOSTATE |" in listing
    assert "| e7-vm | ACTIVE | - | Running |" in listing
    sh("nova aggregate-create cpu/xeon-e5 other")
    assert re.search(
        r"ERROR \(Conflict\): Cannot add host to aggregate \d+\. Reason: One or more hosts already "
        r"in availability zone\(s\) \['nova'\]\. \(HTTP 409\) \(Request-ID: req-",
        sh("nova aggregate-add-host cpu/xeon-e5 compute-4", status=1),
    )
    return server["id"]


def moves(sh, server):
    """The other four hosts are emptier, and the weighers would choose them."""
    assert sh.move("nova live-migration e7-vm", server, "ACTIVE") == "compute-4"
    sh("openstack aggregate add host cpu/xeon-e7 compute-5")
    specs = "--property aggregate_instance_extra_specs:cpu=xeon-e7"
    sh(f"openstack flavor create --vcpus 4 --ram 8192 --disk 10 {specs} cpu.xeon-e7.large")
    resize = "openstack server resize --flavor cpu.xeon-e7.large e7-vm"
    assert sh.move(resize, server, "VERIFY_RESIZE") == "compute-5"
    sh("openstack server resize confirm e7-vm")
    sh.cloud.wait(server)
    assert sh.move("nova migrate e7-vm", server, "VERIFY_RESIZE") == "compute-4"
    sh("nova resize-confirm e7-vm")
    sh.cloud.wait(server)
    live = "openstack server migrate --live-migration"
    assert sh.move(f"{live} e7-vm", server, "ACTIVE") == "compute-5"
    assert "No valid host" in sh(f"{live} --host compute-3 e7-vm", status=1)
    assert sh.cloud.server(server)["flavor"]["original_name"] == "cpu.xeon-e7.large"


def transcript(sh, nic):
    zones(sh, nic)
    moves(sh, pools(sh, nic))


def only_in_the_sandbox(sh):
    boot = f"nova boot --image {sh.cloud.image} --flavor 2 --key-name test"
    assert sh.boot(f"{boot} --hint force_hosts=compute-5", "forced")[HOST] == "compute-5"
    create = f"openstack server create --image {sh.cloud.image} --flavor 2 --nic net-id={NETWORK}"
    ignored = "--hint ignore_hosts=compute-2 --hint ignore_hosts=compute-3"
    assert sh.boot(f"{create} {ignored}", "choosy")[HOST] == "compute-6"
    assert "is not in the sandbox" in sh("nova reboot forced", status=1)


def test_the_transcripts_end_alike_in_the_sandbox_and_in_nova(lab, warm_bin, tmp_path):
    (tmp_path / "key.pub").write_text(PUBLIC_KEY)
    write_json(tmp_path / "lab.json", snapshot_of(lab))
    clients = f"{warm_bin}:{lab.variables['LAB_BIN']}"
    try:
        with sandbox_process(tmp_path / "lab.json") as variables, ThreadPoolExecutor() as pool:
            real = Terminal(lab, lab.variables, clients, tmp_path)
            in_nova = pool.submit(transcript, real, "--nic none")
            sandbox = Terminal(Client(variables, lab.image), variables, clients, tmp_path)
            transcript(sandbox, f"--nic net-id={NETWORK}")
            only_in_the_sandbox(sandbox)
            in_nova.result()
    finally:
        lab.compute.delete("/os-keypairs/test", raise_exc=False)


def test_the_guides_commands_print_what_it_shows(lab, warm_bin, tmp_path):
    ((page, (start, *steps)),) = lines_for(GROUPING_GUIDE).items()
    (tmp_path / "trimtab.conf").write_text(blocks(page, "ini")[0])
    assert start.words[:2] == ["trimtab", "sandbox"] and len(steps) > 10
    with sandbox_process(*start.words[2:], cwd=tmp_path) as variables:
        sh = Terminal(None, variables, warm_bin, tmp_path)
        for line in steps:
            printed = sh(line.text, status=None if line.shown else 0)
            for piece in line.shown.split("..."):
                assert " ".join(piece.split()) in printed, line.text
