"""A rolling upgrade of real hosts, with a hook that cuts each host's power and boots it again."""

import os
import shlex
import subprocess

from tests.support.lab import BIN


def boot_time(metal, host):
    """When the host wrote a file that it writes at each boot."""
    return metal.run("on", host, "stat", "-c", "%y", "/run/passwd").stdout


def test_every_host_is_rebooted_and_every_guest_keeps_running(metal, tmp_path):
    first, second, _ = metal.hosts
    guests = [metal.boot("a", first), metal.boot("b", second)]
    for guest in guests:
        metal.load(guest, memory=7)  # A guest that reboots forgets this.
    uptimes = {guest: metal.uptime(guest) for guest in guests}
    lab = shlex.quote(str(metal.script))
    hook = f"""set -e
        echo "$TRIMTAB_HOST had: $({lab} virsh "$TRIMTAB_HOST" -q list --uuid)"
        {lab} down "$TRIMTAB_HOST"
        {lab} up
    """
    check = f'{lab} virsh "$TRIMTAB_HOST" version'
    booted = {host: boot_time(metal, host) for host in metal.hosts}
    variables = {"METAL_DIR": str(metal.directory), "METAL_PORT": str(metal.port)}
    flags = ["--hook", hook, "--check", check, "--settle", "0", "--reason", "CHG-1", "--yes"]
    done = subprocess.run(
        [BIN / "trimtab", "maintain", "--os-cloud", "lab", "compute-*", *flags],
        env=os.environ | variables | {"XDG_STATE_HOME": str(tmp_path)},
        capture_output=True,
        text=True,
        timeout=1800,
        check=False,
    )
    print(done.stdout)
    assert done.returncode == 0, done.stderr
    seen = [path.read_text().splitlines()[0].strip() for path in tmp_path.rglob("*-hook-*.log")]
    assert sorted(seen) == [f"{host} had:" for host in metal.hosts]
    for host in metal.hosts:
        assert boot_time(metal, host) != booted[host]
    for guest in guests:
        assert metal.server(guest)["status"] == "ACTIVE"
        assert guest in metal.domains(metal.host_of(guest))
        metal.load(guest, cpu=1)  # This waits for a new report.
        assert metal.report(guest)["memory"] == 7
        assert metal.uptime(guest) > uptimes[guest]
    services = [(each["status"], each["state"]) for each in metal._services()]
    assert services == [("enabled", "up")] * len(metal.hosts)
