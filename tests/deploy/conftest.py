"""Tests of the Helm chart and of the image. No Kubernetes cluster takes part."""

import json
import subprocess

import pytest
import yaml

from tests.support.manual import ROOT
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
