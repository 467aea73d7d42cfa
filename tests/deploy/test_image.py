"""Build the image on a base of Debian's packages, and run the demo and the service from it.

It needs root. buildah isolates with chroot, so a container has this machine's network.
"""

import json
import os
import shutil
import subprocess

import psutil
import pytest
import requests

from tests.support.clouds import Cloud
from tests.support.debian import installed, run_in
from tests.support.lab import wait_for
from tests.support.manual import ROOT
from tests.support.served import announced, running
from tests.support.tool_cache import CACHE
from trimtab.sandbox.server import Sandbox

CAS = "/etc/ssl/certs/ca-certificates.crt"


def debian_base():
    """As docs/installing.md makes it."""
    if not (path := CACHE / "bookworm-python.tar").exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        packages = "--include=python3-venv,ca-certificates,tzdata"
        run_in(CACHE, "mmdebstrap", "--variant=apt", packages, "bookworm", "unfinished.tar")
        (CACHE / "unfinished.tar").rename(path)
    return path


class Image:
    """The image in a store of its own, with one container."""

    def __init__(self, folder):
        self._buildah = ["buildah", "--root", folder / "root", "--runroot", folder / "run"]
        self._buildah += ["--storage-driver", "vfs"]

    def buildah(self, *words):
        done = subprocess.run([*self._buildah, *words], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip()

    def build(self):
        base = self.buildah("from", "scratch")
        self.buildah("add", base, debian_base(), "/")
        self.buildah("commit", "--rm", base, "debian-python")
        options = ["--isolation=chroot", "--pull-never", "--build-arg=BASE=localhost/debian-python"]
        options += [f"--volume={CAS}:{CAS}:ro", f"--build-arg=PIP_CERT={CAS}"]
        self.buildah("build", *options, "-t", "trimtab", ROOT)
        self._container = self.buildah("from", "--pull-never", "localhost/trimtab")
        self.config = json.loads(self.buildah("inspect", "trimtab"))["OCIv1"]["config"]

    def command(self, args, *options):
        run = [*self._buildah, "run", "--isolation=chroot", *options, self._container, "--"]
        return [*run, *self.config["Entrypoint"], *args]


@pytest.fixture(scope="module")
def image(tmp_path_factory):
    installed("buildah")
    installed("mmdebstrap")
    folder = tmp_path_factory.mktemp("image")
    try:
        (built := Image(folder)).build()
        yield built
    finally:
        shutil.rmtree(folder)  # It holds gigabytes.


def test_the_demo_makes_a_plan(image):
    done = subprocess.run(image.command(["demo", "--format", "json"]), capture_output=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)["moves"]


def test_the_charts_job_and_service_run_and_relieve_a_host(image, render, tmp_path):
    cloud = Cloud("A", "B").guest("web", "A", 6).guest("db", "A", 6)
    with Sandbox(cloud.snapshot()) as sandbox:
        login = {name[3:].lower(): value for name, value in sandbox.environment.items()}
        secret = {
            "OS_SERVICE_CREDENTIALS__PASSWORD": login.pop("password"),
            "OS_DATABASE__CONNECTION": "sqlite:////var/lib/trimtab/trimtab.db",
        }
        api = {"host": "127.0.0.1", "port": 0, "auth_strategy": "noauth"}
        config = {"api": api, "service_credentials": login | {"interface": "public"}}
        objects = render({"config": config | {"keystone_authtoken": None}})
        (folder := tmp_path / "etc").mkdir(0o755)
        (folder / "trimtab.conf").write_text(objects["ConfigMap"]["data"]["trimtab.conf"])
        options = [f"--env={name}={value}" for name, value in secret.items()]
        options.append(f"--volume={folder}:/etc/trimtab:ro")
        job, service = (
            objects[kind]["spec"]["template"]["spec"]["containers"][0]
            for kind in ("Job", "Deployment")
        )
        run_in(".", *image.command(job["args"], *options))
        log = tmp_path / "log"
        with running(image.command(service["args"], *options), log, os.environ) as process:
            url = announced(process, log, r"Serving on (\S+)\n")
            inside = psutil.Process(process.pid).children(recursive=True)
            server = next(each for each in inside if each.name() == "trimtab")
            try:
                assert server.uids().real == 10001
                for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
                    assert requests.get(url + service[probe]["httpGet"]["path"], timeout=120).ok
                assert balanced(url) == "SUCCEEDED", log.read_text()
                assert "trimtab_engines 1" in requests.get(f"{url}/metrics", timeout=120).text
            finally:
                server.terminate()
            assert process.wait(120) == 0, log.read_text()


def balanced(url):
    """The state in which the one move of an automatic plan ends."""
    audit = {"goal": "workload_balancing", "strategy": "workload_balance", "audit_type": "ONESHOT"}
    audit |= {"parameters": {"threshold": 60}, "auto_trigger": True}
    requests.post(f"{url}/v1/audits", json=audit, timeout=120).raise_for_status()

    def ended():
        (audit,) = requests.get(f"{url}/v1/audits/detail", timeout=120).json()["audits"]
        assert audit["state"] != "FAILED", audit
        actions = requests.get(f"{url}/v1/actions", timeout=120).json()["actions"]
        return [each["state"] for each in actions if each["state"] not in ("PENDING", "ONGOING")]

    (state,) = wait_for(ended, "the move to end", seconds=600)
    return state
