"""The manual's examples work, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab import api
from trimtab.model.scope_file import read_scope

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_readmes_commands_run():
    commands = blocks("README.md", "sh")[1] + blocks("docs/strategies/workload_balance.md", "sh")[0]
    for line in commands.splitlines():
        done = trimtab(*shlex.split(line, comments=True)[1:])
        assert done.status == 0, f"{line}: {done.err}"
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
    (tmp_path / "my_site.py").write_text("\n".join(blocks("docs/extending.md", "python")[1:]))
    (info := tmp_path / "my_site-1.dist-info").mkdir()
    entry_points = blocks("docs/extending.md", "toml")[0].replace("project.entry-points.", "")
    (info / "entry_points.txt").write_text(entry_points.replace('"', ""))
    (info / "METADATA").write_text("Name: my_site\nVersion: 1\n")
    monkeypatch.syspath_prepend(tmp_path)
    cloud = Cloud(*"ABC", filters=["RackFilter"]).aggregate("r2", "C", rack="2")
    cloud.guest("g", "A", project_id="P", scheduler_hints={"rack": "2"}).guest("other", "A")
    cloud.guest("held", "A", project_id="P", locked=True)
    plan = api.make_plan(cloud.snapshot(), "evict_project", {"host": "A", "project": "P"})
    assert [(move.instance, move.destination) for move in plan.moves] == [("g", "C")]
    assert [each.instance for each in plan.unresolved] == ["held"]


def test_the_public_names_are_documented():
    page = (ROOT / "docs/extending.md").read_text()
    assert [name for name in api.__all__ if f"`{name}" not in page] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{target}#{anchor}"
