"""Drive a sandbox with the calls that drive the lab."""

import os
import shlex
import signal
import subprocess
from contextlib import contextmanager

from keystoneauth1.adapter import Adapter
from msgspec.structs import replace

from tests.support.lab import BIN, Lab
from trimtab.cloud.fake.clock import FakeClock
from trimtab.sandbox.server import Sandbox
from trimtab.sandbox.world import DEFAULT_IMAGE


class Client(Lab):
    """Only `Lab`'s calls to Nova work."""

    def __init__(self, variables, image=DEFAULT_IMAGE.id):
        self.variables, self.image = variables, image
        self.compute, self.placement = (
            Adapter(self.session("admin"), service_type=kind, default_microversion=version)
            for kind, version in (("compute", "2.104"), ("placement", "1.39"))
        )

    def call(self, method, path, body=None, version=None):
        """A refusal is returned too."""
        options = {"microversion": version} if version else {}
        return self.compute.request(path, method, json=body, raise_exc=False, **options)

    def boot(self, name, host=None, **options):
        """A sandbox's boot is over when it answers."""
        return super().boot(name, host, wait=False, **options)


class Paused(Client):
    """A sandbox in this process, whose time passes only in `settle`."""

    def __init__(self, snapshot, image=DEFAULT_IMAGE.id, clock=None, **options):
        self.clock = clock or FakeClock()
        self.sandbox = Sandbox(snapshot, clock=self.clock, **options).start()
        super().__init__(self.sandbox.environment, image)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.sandbox.stop()

    def settle(self):
        self.clock.sleep(30)

    def do(self, server_id, action, body=None, version=None):
        """The status of the reply, once the action has run its course."""
        reply = self.call("POST", f"/servers/{server_id}/action", {action: body}, version)
        self.settle()
        return reply.status_code


def environment_for(variables):
    """For a process that can reach only the cloud of these OS_* variables."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("OS_")}
    return {**kept, **{name: value for name, value in variables.items() if name.startswith("OS_")}}


@contextmanager
def sandbox_process(*args, **options):
    """Runs `trimtab sandbox` on a free port, and gives the variables that it prints."""
    command = [BIN / "trimtab", "sandbox", *map(str, args), "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as process:
        try:
            variables = {}
            while "OS_REGION_NAME" not in variables:
                line = process.stdout.readline()
                assert line, "the sandbox did not start"
                if line.startswith("export "):
                    variables.update([shlex.split(line)[1].split("=", 1)])
            yield variables
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait() == 0


def cloud_of(snapshot):
    """What two snapshots of one cloud share. Nova shows only the flavors and images in use."""
    flavors, images = ({getattr(g, f) for g in snapshot.instances} for f in ("flavor", "image"))
    return {
        "scheduler": snapshot.scheduler,
        "hosts": {
            host.name: replace(host, allocated={}, usage=None, traits=tuple(sorted(host.traits)))
            for host in snapshot.hosts
        },
        "aggregates": {a.name: (set(a.hosts), a.metadata) for a in snapshot.aggregates},
        "flavors": {each.name: each for each in snapshot.flavors if each.name in flavors},
        "images": {each.id: each for each in snapshot.images if each.id in images},
        "groups": {g.id: replace(g, members=set(g.members)) for g in snapshot.server_groups},
        "instances": {each.id: _without_deviations(each) for each in snapshot.instances},
    }


def _without_deviations(guest):
    """They follow from the history that the sandbox makes up of a mean and a peak."""
    usage = replace(guest.usage, cpu_percent_deviation=None, ram_mb_deviation=None)
    # Nova's API shows whether a guest has volumes, even if the given snapshot did not.
    return replace(guest, usage=usage, has_volumes=None, has_encrypted_volume=None)
