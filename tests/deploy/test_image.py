"""Build the image with the lines of docs/installing.md, and run the demo and the service from it.

No `podman run` takes part; the page says why. `buildah run` is given its arguments instead.
"""

import argparse
import configparser
import json
import os
from contextlib import contextmanager

import psutil
import pytest
import requests

from tests.deploy.containers import CAS, INSTALLING
from tests.support.clouds import Cloud
from tests.support.lab import wait_for
from tests.support.manual import ROOT, shell_lines
from tests.support.served import announced, running
from trimtab.sandbox.server import Sandbox

API = {"host": "127.0.0.1", "port": 0, "auth_strategy": "noauth"}


def build(store, program, *build_args):
    (line,) = (each for each in shell_lines(INSTALLING, program) if each.words[1] == "build")
    added = [f"--build-arg={each}" for each in (f"PIP_CERT={CAS}", *build_args)]
    store.run(*line.words[:2], *added, *line.words[2:], cwd=ROOT)


def podman_runs():
    """The page's `podman run` lines: the demo, the upgrade of the tables, and the service."""
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--rm", "-d", action="store_true")
    parser.add_argument("-p", "--stop-timeout")
    parser.add_argument("-v", dest="volumes", action="append")
    parser.add_argument("image", choices=["trimtab"])
    parser.add_argument("args", nargs=argparse.REMAINDER)
    lines = shell_lines(INSTALLING, "podman")
    return [parser.parse_args(line.words[2:]) for line in lines if line.words[1] == "run"]


@pytest.fixture(scope="module")
def image(store):
    build(store, "podman", "BASE=localhost/debian-python")
    with store.container("trimtab") as container:
        yield container


@pytest.fixture
def login():
    """To a sandbox, in which one of two hosts is hot."""
    cloud = Cloud("A", "B").guest("web", "A", 6).guest("db", "A", 6)
    with Sandbox(cloud.snapshot()) as sandbox:
        found = {name[3:].lower(): value for name, value in sandbox.environment.items()}
        yield found | {"interface": "public"}


@contextmanager
def serving(image, args, options, log):
    """Yields the address of the service. It must not be root, and must stop cleanly."""
    with running(image.entrypoint(args, *options), log, image.store.env) as process:
        url = announced(process, log, r"Serving on (\S+)\n")
        inside = psutil.Process(process.pid).children(recursive=True)
        server = next(each for each in inside if each.name() == "trimtab")
        try:
            assert server.uids().real == 10001
            yield url
        finally:
            server.terminate()
        assert process.wait(120) == 0, log.read_text()


def test_buildah_arrives_at_the_same_image(image, store):
    built = store.run("podman", "images", "--quiet", "trimtab")
    store.run("podman", "untag", "trimtab")
    build(store, "buildah")
    assert store.run("podman", "images", "--quiet", "trimtab") == built


def test_the_demo_makes_a_plan(image, store):
    printed = store.run(*image.entrypoint([*podman_runs()[0].args, "--format", "json"]))
    assert json.loads(printed)["moves"]


def test_the_manuals_arguments_and_volumes_start_the_service(image, login, tmp_path):
    folders = {"/etc/trimtab": tmp_path / "etc", "trimtab": tmp_path / "volume"}
    for folder in folders.values():
        folder.mkdir()
        os.chown(folder, 10001, 10001)
    database = {"connection": "sqlite:////var/lib/trimtab/trimtab.db"}
    config = configparser.ConfigParser(interpolation=None)
    config.read_dict({"api": API, "service_credentials": login, "database": database})
    with (tmp_path / "etc/trimtab.conf").open("w") as file:
        config.write(file)

    def volumes(line):
        pairs = (each.split(":", 1) for each in line.volumes)
        return [f"--volume={folders[source]}:{target}" for source, target in pairs]

    _, upgrade, service = podman_runs()
    image.store.run(*image.entrypoint(upgrade.args, *volumes(upgrade)))
    assert (tmp_path / "volume/trimtab.db").exists()
    with serving(image, service.args, volumes(service), tmp_path / "log") as url:
        assert requests.get(f"{url}/v1/audits", timeout=120).json()["audits"] == []


def test_the_charts_job_and_service_run_and_relieve_a_host(image, login, render, tmp_path):
    secret = {
        "OS_SERVICE_CREDENTIALS__PASSWORD": login.pop("password"),
        "OS_DATABASE__CONNECTION": "sqlite:////var/lib/trimtab/trimtab.db",
    }
    config = {"api": API, "service_credentials": login, "keystone_authtoken": None}
    objects = render({"config": config})
    (folder := tmp_path / "etc").mkdir(0o755)
    (folder / "trimtab.conf").write_text(objects["ConfigMap"]["data"]["trimtab.conf"])
    options = [f"--env={name}={value}" for name, value in secret.items()]
    options.append(f"--volume={folder}:/etc/trimtab:ro")
    job, service = (
        objects[kind]["spec"]["template"]["spec"]["containers"][0] for kind in ("Job", "Deployment")
    )
    image.store.run(*image.entrypoint(job["args"], *options))
    with serving(image, service["args"], options, log := tmp_path / "log") as url:
        for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
            assert requests.get(url + service[probe]["httpGet"]["path"], timeout=120).ok
        assert balanced(url) == "SUCCEEDED", log.read_text()
        assert "trimtab_engines 1" in requests.get(f"{url}/metrics", timeout=120).text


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
