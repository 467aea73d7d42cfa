"""A message that names a flag, an option or a parameter names one that the command takes."""

import ast
import json
import re
from contextlib import nullcontext
from datetime import datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command

import trimtab as package
from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from tests.support.sandbox import Paused
from trimtab.cli.main import app
from trimtab.config.nova_conf import NOVA_OPTIONS
from trimtab.config.sections import OPTIONS
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.metrics import measuring
from trimtab.metrics.gnocchi import Gnocchi
from trimtab.metrics.store import MetricsStoreError
from trimtab.service.engine.cloud_access import RealCloudAccess
from trimtab.text import no_progress

SOURCE = Path(package.__file__).parent
COMMANDS = get_command(app).commands
FLAG = r"(?<![\w-])--[a-z][a-z-]*"


def flags_of(name):
    return {flag for each in COMMANDS[name].params for flag in each.opts}


def texts_in(path):
    nodes = ast.walk(ast.parse(path.read_text()))
    return [n.value for n in nodes if isinstance(n, ast.Constant) and isinstance(n.value, str)]


@pytest.mark.parametrize("name", sorted(COMMANDS.keys() - {"db"}))
def test_the_errors_of_a_command_name_its_own_flags(name):
    module = COMMANDS[name].callback.__module__.rpartition(".")[2]
    tree = ast.parse((SOURCE / f"cli/{module}.py").read_text())
    errors = " ".join(ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Raise))
    assert set(re.findall(FLAG, errors)) <= flags_of(name)


def test_every_option_that_a_message_names_exists():
    known = {*NOVA_OPTIONS, *((section, name) for section in OPTIONS for name in OPTIONS[section])}
    sections = "|".join({section for section, _ in known})
    pattern = rf"(?:[Ss]et|give|raise|check) \[({sections})\] (\w+)|\[({sections})\] (\w+_\w+)"
    found = (re.findall(pattern, text) for path in SOURCE.rglob("*.py") for text in texts_in(path))
    named = {tuple(filter(None, groups)) for matches in found for groups in matches}
    assert len(named) > 8
    assert named <= known


@pytest.fixture
def sandbox(monkeypatch):
    with Paused(Cloud(*"AB").guest("g", "A", 1).snapshot()) as served:
        only_cloud(monkeypatch, served.variables)
        yield served


def gnocchi_that_keeps(monkeypatch, *spans):
    """Returns the granularities at which samples were read."""
    read = []
    policy = SimpleNamespace(name="medium", definition=[{"granularity": each} for each in spans])

    def ask(path, query, *_):
        if path == "/v1/metric":
            return [SimpleNamespace(archive_policy=policy)]
        if query["granularity"] != 60:
            raise MetricsStoreError("Granularities are missing", 400)
        read.append(query["granularity"])
        start = datetime.fromisoformat(query["stop"]) - timedelta(seconds=60)
        point = json.dumps([[start.isoformat(), 60, 1024]]).encode()
        return SimpleNamespace(measures={"g": {"memory.usage": {"mean": point}}})

    store = SimpleNamespace(ask=ask, decoding=nullcontext)
    monkeypatch.setattr(measuring, "open_source", lambda *_, **__: Gnocchi(store, 1))
    return read


@pytest.mark.parametrize(
    "words",
    [
        ["drain", "A"],
        ["plan", "-s", "policy_repair"],
        ["plan", "-s", "node_resource_consolidation"],
    ],
)
def test_with_no_granularity_to_set_the_stores_own_is_taken(sandbox, monkeypatch, words):
    read = gnocchi_that_keeps(monkeypatch, "0:01:00", "1 day, 0:00:00")
    warnings = trimtab(*words, "--format", "json").json()["warnings"]
    assert set(read) == {60}
    assert "Metrics: Gnocchi was read with samples 60 seconds apart." in warnings


def test_each_command_advises_on_granularity_in_its_own_terms(sandbox, monkeypatch, tmp_path):
    gnocchi_that_keeps(monkeypatch, "1 day, 0:00:00")
    drain = " ".join(trimtab("drain", "A", "--format", "json").json()["warnings"])
    assert "Add a granularity of 300 seconds to that policy" in drain
    assert "set granularity" not in drain
    assert "set granularity" in trimtab("plan").err
    snapshot = trimtab("snapshot", "--granularity", "30", "-o", tmp_path / "cloud.json")
    assert "give --granularity" in snapshot.err


def test_the_service_advises_no_flag(sandbox, monkeypatch):
    monkeypatch.setattr("trimtab.service.engine.cloud_access.with_disclosure", lambda *_: None)
    warnings = " ".join(RealCloudAccess.log_in(Settings()).read(None, no_progress).warnings)
    assert "Set [DEFAULT] nova_conf" in warnings
    assert not re.search(FLAG, warnings)
    only_cloud(monkeypatch, {})
    with pytest.raises(InputError, match=r"set \[service_credentials\]"):
        RealCloudAccess.log_in(Settings())


def test_the_demo_does_not_ask_for_a_file_that_it_would_overwrite():
    result = trimtab("demo", "--hosts", "8", "-p", "sustained=600")
    assert (result.status, "Give --metrics" in result.err) == (2, False)


@pytest.mark.parametrize("mode", [[], ["--waves"]])
def test_drain_names_no_parameter_that_it_refuses(tmp_path, mode):
    drain = ["drain", Cloud(*"AB").guest("g", "A").write(tmp_path / "cloud.json"), *mode]
    for mistake in (["Z"], ["A", "--exclude", "host=A"], ["A", "-p", "maintenance_nodes=A"]):
        result = trimtab(*drain, *mistake)
        assert result.status == 2
        assert not re.search(r"maintenance_node\b", result.err)
    offered = trimtab(*drain, "A", "-p", "x=1").err.partition("It has ")[2].strip(".\n").split(", ")
    assert len(offered) > 10
    for name in offered:
        done = trimtab(*drain, "A", "-p", f"{name}=?")
        takes_any_text = done.status == 0
        about_the_value = ("expected", "no host '?'", "needs spread_domain")
        assert takes_any_text or any(words in done.err for words in about_the_value), name
