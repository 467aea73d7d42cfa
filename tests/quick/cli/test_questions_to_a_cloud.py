"""The commands that answer questions read a cloud as well as a file."""

import json
from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from trimtab.sandbox.server import Sandbox


@pytest.fixture(scope="module")
def sandbox():
    cloud = Cloud("A", "B", "C").guest("web", "A").guest("db", "C")
    with Sandbox(cloud.group("anti-affinity", "web", "db").snapshot()) as running:
        yield running


@pytest.fixture(autouse=True)
def folder(sandbox, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    only_cloud(monkeypatch, sandbox.environment)
    move = {"instance": "web", "source": "A", "destination": "C"}
    Path("plan.json").write_text(json.dumps({"moves": [move]}))


@pytest.mark.parametrize(
    "words",
    [
        "topology",
        "capacity --without C",
        "place --flavor flavor-web --count max",
        "check --failover",
        "check plan.json",
        "explain web",
        "explain web C",
    ],
)
def test_a_cloud_gives_the_answer_that_its_snapshot_gives(words):
    assert trimtab("snapshot", "--no-metrics", "-o", "cloud.json").status == 0
    command, *rest = words.split()
    expected = trimtab(command, "cloud.json", *rest)
    assert expected.out
    assert trimtab(command, "--os-cloud", "envvars", *rest)[:2] == expected[:2]
    if "plan.json" not in rest:  # With variables alone, the first file is the snapshot.
        assert trimtab(command, *rest)[:2] == expected[:2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("explain", "name a guest"),
        ("explain cloud.json", "name a guest"),
        ("explain missing.json web", "missing.json: cannot be read"),
        ("explain cloud.json web --os-cloud envvars", "not both"),
        ("check cloud.json plan.json --os-cloud envvars", "not both"),
        ("check missing.json --os-cloud envvars", "missing.json: cannot be read"),
        ("topology cloud.json --os-cloud envvars", "not both"),
    ],
)
def test_unclear_arguments_are_refused(words, message):
    Cloud("A").guest("web", "A").write(Path("cloud.json"))
    done = trimtab(*words.split())
    assert (done.status, message in done.err) == (2, True), done.err
