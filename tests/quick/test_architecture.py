"""The table in docs/architecture.md is true of the folders, and is what import-linter enforces."""

import re
import tomllib

from tests.support.manual import ROOT

PACKAGE = ROOT / "src/trimtab"
PAGE = (ROOT / "docs/architecture.md").read_text()
ROWS = [
    (re.findall(r"`(.*?)`", names), job)
    for names, job in re.findall(r"^\| (`.*?) \| (.*) \|$", PAGE, re.MULTILINE)
]


def test_the_table_names_every_folder_and_module_once():
    found = {f"{path.parent.name}/" for path in PACKAGE.glob("*/__init__.py")}
    found |= {path.name for path in PACKAGE.glob("[!_]*.py")}
    assert sorted(name for names, _ in ROWS for name in names) == sorted(found)


def test_the_folders_that_it_points_to_exist():
    named = [path for _, job in ROWS for path in re.findall(r"`(\w+/\w+/)`", job)]
    assert named
    assert [path for path in named if not (PACKAGE / path / "__init__.py").exists()] == []


def test_its_rows_are_the_layers():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    (layers,) = (each["layers"] for each in settings["contracts"] if each["type"] == "layers")
    rows = [{re.sub(r"/$|\.py$", "", name) for name in names} for names, _ in ROWS]
    assert rows == [set(re.findall(r"\w+", layer)) for layer in layers]
