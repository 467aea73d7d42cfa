"""`explain -p` lifts the same rules as a plan's parameters do."""

import json

import pytest
from typer.testing import CliRunner

from tests.support.clouds import Cloud
from trimtab.api import explain
from trimtab.cli.main import app
from trimtab.errors import InputError


def cloud():
    return Cloud("a", "b").zone("west", "b").guest("vm", "a", locked=True, unverified=["a vGPU"])


@pytest.mark.parametrize(
    ("flags", "immovable", "avoided"),
    [
        ("", ["locked", "unverified"], {}),
        ("-p allow_unverified=true", ["locked"], {}),
        ("--allow-unverified -p move_locked=yes", [], {"b": ["other_zone"]}),
        ("--allow-unverified -p move_locked=true --parameter cross_zones=true", [], {}),
    ],
)
def test_each_parameter_lifts_its_rule(tmp_path, flags, immovable, avoided):
    path = cloud().write(tmp_path / "cloud.json")
    words = ["explain", str(path), "vm", "--format", "json", *flags.split()]
    found = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert (found["immovable"], found["avoided"]) == (immovable, avoided)


@pytest.mark.parametrize(
    ("parameters", "words"),
    [
        ({"cross_zone": "true"}, "Did you mean 'cross_zones'"),
        ({"seed": "1"}, "explain has no parameter 'seed'. It has cross_zones"),
        ({"cross_zones": "maybe"}, "cross_zones=maybe"),
    ],
)
def test_a_parameter_that_it_cannot_use_is_an_error(parameters, words):
    with pytest.raises(InputError, match=words):
        explain(cloud().snapshot(), "vm", parameters=parameters)


@pytest.mark.parametrize(
    ("flags", "opt_in"),
    [("", "allow_unverified"), ("--allow-unverified -p move_locked=true", "cross_zones")],
)
def test_the_text_names_the_parameter_that_lifts_a_rule(tmp_path, flags, opt_in):
    words = ["explain", str(cloud().write(tmp_path / "cloud.json")), "vm", *flags.split()]
    assert f"give -p {opt_in}=true." in " ".join(CliRunner().invoke(app, words).stdout.split())
