"""Tests of the Helm chart, of the image, and of the first steps on a minimal Debian."""

import json
import subprocess

import pytest
import yaml

from tests.deploy.containers import INSTALLING, Store
from tests.support.debian import run_in
from tests.support.manual import ROOT, shell_lines
from tests.support.tool_cache import from_conda_forge


@pytest.fixture(scope="session")
def helm():
    """Runs a command on the chart, with these values. It needs no cluster."""
    program = from_conda_forge("kubernetes-helm") / "helm"

    def run(*words, values=None):
        command = [program, *words, ROOT / "deploy/helm/trimtab", "--values", "-"]
        given = json.dumps(values or {})
        return subprocess.run(command, input=given, capture_output=True, text=True)

    return run


@pytest.fixture(scope="session")
def render(helm):
    """The chart's objects, by kind."""

    def objects(values=None, release="trimtab"):
        done = helm("template", release, values=values)
        assert done.returncode == 0, done.stderr
        return {each["kind"]: each for each in yaml.safe_load_all(done.stdout) if each}

    return objects


@pytest.fixture(scope="session")
def store(tmp_path_factory):
    """It has the image `debian-python`, made by the manual's lines."""
    folder = tmp_path_factory.mktemp("store")
    lines = shell_lines(INSTALLING, "mmdebstrap", "buildah")
    run_in(".", "mount", "-t", "tmpfs", "store", folder)  # A disk takes minutes to delete it.
    try:
        made = Store(folder)
        made.run("sh", "-ec", "\n".join(line.text for line in lines if line.words[1] != "build"))
        yield made
    finally:
        run_in(".", "umount", "--lazy", folder)
