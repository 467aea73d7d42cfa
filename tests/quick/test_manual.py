"""The manual's examples work, and its links lead somewhere."""

import re
import tomllib
from pathlib import Path

import pytest
import yaml

from tests.support import reference
from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.manual import PAGES, ROOT, blocks, page_name
from tests.support.plugins import EXAMPLE, offer_example
from trimtab import api
from trimtab.formats.scope_file import read_scope


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_python_example_runs():
    assert trimtab("demo", "-o", "cloud.json").status == 0
    exec(blocks("docs/extending.md", "python")[0], {})
    assert api.read_plan("plan.json").scope.zones == ("east",)


def test_the_example_files_are_read():
    for name, text in zip(("c.json", "p.json"), blocks("docs/formats.md", "json"), strict=True):
        Path(name).write_text(text)
    assert trimtab("check", "c.json", "p.json").status == 0
    assert len(api.make_plan(api.read_snapshot("c.json")).moves) == 1
    Path("scope.yaml").write_text(blocks("docs/strategies/README.md", "yaml")[0])
    assert read_scope(Path("scope.yaml")).exclude_metadata == (("tier", "gold"),)


def test_the_example_plug_ins_work(tmp_path, monkeypatch):
    offer_example(tmp_path, monkeypatch)
    cloud = Cloud(*"ABC", filters=["RackFilter"]).aggregate("r2", "C", rack="2")
    cloud.guest("g", "A", project_id="P", scheduler_hints={"rack": "2"}).guest("other", "A")
    cloud.guest("held", "A", project_id="P", locked=True)
    plan = api.make_plan(cloud.snapshot(), "evict_project", {"host": "A", "project": "P"})
    assert [(move.instance, move.destination) for move in plan.moves] == [("g", "C")]
    assert [each.instance for each in plan.unresolved] == ["held"]


def test_the_manual_shows_the_example_plug_ins_as_they_are():
    pages = ("docs/extending.md", "docs/metrics.md")
    shown = {block for page in pages for block in blocks(page, "python")}
    assert {path.read_text() for path in EXAMPLE.glob("my_site/[!_]*.py")} - shown == set()
    entry_points = tomllib.loads("".join(block for page in pages for block in blocks(page, "toml")))
    project = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]
    assert entry_points["project"]["entry-points"] == project["entry-points"]


def test_the_public_names_are_documented():
    page = (ROOT / "docs/extending.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_the_reference_matches_the_code():
    stale = [page_name(page) for page, text in reference.pages() if page.read_text() != text]
    assert stale == [], reference.REGENERATE


def pages_under(entry):
    if isinstance(entry, str):
        return [entry]
    children = entry.values() if isinstance(entry, dict) else entry
    return [page for child in children for page in pages_under(child)]


def test_every_page_is_in_the_navigation_once():
    listed = pages_under(yaml.safe_load((ROOT / "mkdocs.yml").read_text())["nav"])
    pages = [str(page.relative_to(ROOT / "docs")) for page in ROOT.glob("docs/**/*.md")]
    assert sorted(listed) == sorted(pages), "Add the page to `nav` in mkdocs.yml."


def test_the_index_links_to_every_page():
    linked = set(re.findall(r"\]\(([^)#]*)", (ROOT / "docs/index.md").read_text()))
    assert {page.name for page in ROOT.glob("docs/*.md")} - linked == {"index.md"}


def automation_in(text):
    """The examples that create an audit which repeats, or which starts its own plans."""
    audits = re.findall(r"audit create [^`\n]*", text.replace("\\\n", ""))
    return [line for line in audits if re.search(r"--auto-trigger|CONTINUOUS|EVENT", line)]


def test_every_example_of_automation_sets_its_threshold():
    examples = [line for page in PAGES for line in automation_in(page.read_text())]
    assert examples
    assert [line for line in examples if not re.search(r"-p '?thresholds?=", line)] == []
