"""Podman and Buildah, with a store of their own. They need root."""

import json
import os
import subprocess
from contextlib import contextmanager

from tests.support.debian import installed

INSTALLING = "docs/installing.md"
CAS = "/etc/ssl/certs/ca-certificates.crt"


class Store:
    """A container has this machine's network and trusts its CAs. No image is ever pulled."""

    def __init__(self, folder):
        for program in ("buildah", "mmdebstrap", "podman", "runc"):
            installed(program)
        self.folder = folder
        (folder / "storage.conf").write_text(
            f'[storage]\ndriver = "overlay"\ngraphroot = "{folder}/root"\n'
            f'runroot = "{folder}/run"\n'
        )
        (folder / "pip.conf").write_text("[install]\ncompile = false\n")  # It is quicker.
        volumes = json.dumps([f"{CAS}:{CAS}:ro", f"{folder}/pip.conf:/etc/pip.conf:ro"])
        # By default Podman raises a container's limits, which takes CAP_SYS_RESOURCE.
        limits = json.dumps(["nofile=4096", "nproc=4096"])
        (folder / "containers.conf").write_text(
            f'[containers]\nnetns = "host"\nvolumes = {volumes}\n'
            f"default_ulimits = {limits}\n"
            '[engine]\nruntime = "runc"\ncgroup_manager = "cgroupfs"\nevents_logger = "none"\n'
            f'pull_policy = "never"\ntmp_dir = "{folder}/tmp"\n'
        )
        self.env = os.environ | {
            "CONTAINERS_CONF": str(folder / "containers.conf"),
            "CONTAINERS_STORAGE_CONF": str(folder / "storage.conf"),
            "BUILDAH_LAYERS": "true",  # Buildah then reuses the layers that Podman has built.
            "TMPDIR": str(folder),
        }

    def run(self, *command, cwd=None):
        done = subprocess.run(
            command, env=self.env, cwd=cwd or self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stdout[-3000:]}{done.stderr[-3000:]}"
        return done.stdout.strip()

    @contextmanager
    def container(self, image):
        name = self.run("buildah", "from", "--pull-never", f"localhost/{image}")
        try:
            yield Container(self, name)
        finally:
            self.run("buildah", "rm", name)


class Container:
    """It is isolated with chroot alone."""

    def __init__(self, store, name):
        self.store, self.name = store, name
        self.config = json.loads(store.run("buildah", "inspect", name))["OCIv1"]["config"]

    def command(self, words, *options):
        return ["buildah", "run", "--isolation=chroot", *options, self.name, "--", *words]

    def entrypoint(self, args, *options):
        return self.command([*self.config["Entrypoint"], *(args or self.config["Cmd"])], *options)

    def shell(self, script, *options):
        return self.store.run(*self.command(["bash", "-ec", script], *options))
