"""Start the lab of tools/metal, whose hosts run libvirt and QEMU, and arrange clouds in it."""

import re
from pathlib import Path

from tests.support.lab import DEFAULT_FLAVORS, Lab, wait_for

REPORT = re.compile(r"up=(\d+) cpu=(\d+) memory=(\d+) dirty=(\d+)\r?\n")


class Metal(Lab):
    """A `Lab` with three real hypervisors, and guests whose load can be set.

    The flavors that fit are `tiny` (64 MB), `small` (128 MB) and `medium` (2 vCPUs, 256 MB).
    """

    script = Path(__file__).resolve().parents[2] / "tools/metal/metal-lab"
    hosts = ("compute-1", "compute-2", "compute-3")
    default_flavors, default_image = DEFAULT_FLAVORS | {"tiny", "small", "medium"}, "burner"

    def __init__(self, directory, port):
        super().__init__(Path(directory) / "cloud", port)
        self.directory = Path(directory)
        self.prometheus = f"http://127.0.0.1:{int(port) + 10}"

    # The lab's processes

    def _command(self, verb, args):
        variables = {"METAL_DIR": str(self.directory), "METAL_PORT": str(self.port)}
        return [self.script, verb, *args], variables

    def start(self, fresh):
        if fresh or self.run("status", check=False).returncode:
            self.run("up", *(["--fresh"] if fresh else []))
        self._log_in()

    # Hosts

    def configure(self, **options):
        """Replace hosts' own options, and restart nova-compute where they change.

        For example, `configure(compute_1={"libvirt": {"live_migration_bandwidth": 2}})`.
        """
        wanted = {name.replace("_", "-"): _ini(sections) for name, sections in options.items()}
        if changed := [host for host, text in wanted.items() if self._write_options(host, text)]:
            self._restart(*changed)

    def _restart(self, *hosts):
        """A slow restart makes Nova take a host for down, until its next heartbeat."""

        def heartbeats():
            return {each["host"]: each["updated_at"] for each in self._services()}

        self.run("restart", *hosts)
        old = heartbeats()
        for host in hosts:
            wait_for(lambda h=host: heartbeats()[h] != old[h], f"a heartbeat of {host}")

    def _write_options(self, name, text):
        """Whether that changed the file."""
        path = self.directory / f"etc/{name}.conf"
        before = path.read_text()
        path.write_text(text)
        return text != before

    def cut_power(self, host):
        """End the host with its guests. Nova sees it down 30 s later; see `wait_until_down`."""
        self.run("down", host)

    def wait_until_down(self, host):
        wait_for(lambda: self._services(f"&host={host}")[0]["state"] == "down", f"{host} to fail")

    def restore_power(self):
        """Start every host that is off. Their guests stay off."""
        self.run("up")

    def virsh(self, host, *args, check=True):
        """What virsh prints. It takes a server's id for the name of a domain."""
        return self.run("virsh", host, "-q", *args, check=check).stdout.strip()

    def domains(self, host):
        """The ids of the servers that have a QEMU process on the host."""
        return set(self.virsh(host, "list", "--uuid").split())

    # Guests

    def boot(self, name, host=None, *, flavor="tiny", **options):
        return super().boot(name, host, flavor=flavor, **options)

    def load(self, server_id, **settings):
        """Set `cpu` (percent of a vCPU), `memory` (MB filled) or `dirty` (MB a second).

        It returns once the guest has confirmed each. A guest fills at most its RAM less 17 MB.
        """
        name = self.server(server_id)["name"]
        self.report(server_id)  # Until it has booted, the firmware takes the keys.
        for key, value in settings.items():
            self.run("load", name, f"{key}={value}")
            wait_for(lambda k=key, v=value: self.report(server_id)[k] == v, f"{name}'s {key}")

    def uptime(self, server_id):
        """The seconds that the guest last reported on its present host. It reports every 10."""
        return self.report(server_id)["up"]

    def report(self, server_id):
        """The last `up`, `cpu`, `memory` and `dirty` that it wrote on its present host."""

        def reports():
            log = self.directory / f"hosts/{self.host_of(server_id)}/instances/{server_id}"
            log /= "console.log"
            return log.exists() and REPORT.findall(log.read_text(errors="replace"))

        last = wait_for(reports, f"{server_id} to write to its console")[-1]
        return dict(zip(("up", "cpu", "memory", "dirty"), map(int, last), strict=True))

    # Starting over

    def reset(self):
        """Back to three empty hosts in service, with no options of their own."""
        if self.run("status", check=False).returncode:
            self.restore_power()  # Nova keeps a host forced down until it has cleaned up.
        super().reset()
        if self._write_options("all", ""):
            self._restart(*self.hosts)
        self.configure(**{host: {} for host in self.hosts})

    def _is_added(self, trait):
        return trait.startswith("CUSTOM_")


def _ini(sections):
    return "".join(
        f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in options.items())
        for section, options in sections.items()
    )
