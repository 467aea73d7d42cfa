"""`trimtab report` and `--html`, as a user types them."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.command import trimtab
from tests.support.pages import ODD_NAMES, Reader, hot_cloud, oddly_named_cloud


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (work := tmp_path / "work").mkdir()
    monkeypatch.chdir(work)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    hot_cloud().write(work / "cloud.json")
    Path("bare.json").write_text('{"moves": [{"instance":"web","source":"A","destination":"C"}]}')


def page(name="page.html"):
    return Reader(Path(name).read_text(encoding="utf-8"))


def test_plan_and_report_write_the_same_page():
    assert "in new.html" in trimtab("plan", "cloud.json", "-o", "p.json", "--html", "new.html").out
    done = trimtab("report", "cloud.json", "p.json", "-o", "page.html")
    assert (done.status, done.out.startswith("Solved: 1 move brings")) == (0, True)
    assert Path("new.html").read_bytes() == Path("page.html").read_bytes()


def test_drain_and_undo_write_pages_beside_their_json():
    plan = trimtab("drain", "cloud.json", "B", "-o", "p.json", "--html", "d", "--format", "json")
    assert plan.json()["summary"].startswith(page("d").headline)
    back = trimtab("undo", "cloud.json", "p.json", "--html", "u", "--format", "json")
    assert back.json()["summary"].startswith(page("u").headline)


@pytest.mark.parametrize(
    ("flags", "headline"),
    [
        ([], "1 of 3 hosts is over 25% CPU."),
        (["-p", "threshold=40"], "No host is over 40% CPU."),
        (["-p", "metrics=allocated_ram", "-p", "threshold=2"], "2 of 3 hosts are over 2% alloc"),
    ],
)
def test_a_cloud_with_no_plan(flags, headline):
    assert trimtab("report", "cloud.json", *flags, "-o", "page.html").status == 0
    assert page().headline.startswith(headline)


def test_an_illegal_plan_gets_its_page_and_a_status_of_1():
    done = trimtab("report", "cloud.json", "bare.json", "-o", "page.html")
    assert (done.status, done.out.startswith("Do not apply"), page().tone) == (1, True, "bad")


def test_a_misspelt_field_of_the_plan_is_on_the_page():
    text = Path("bare.json").read_text().replace('"source"', '"migration_typ":"cold","source"')
    Path("bare.json").write_text(text)
    trimtab("report", "cloud.json", "bare.json", "-o", "page.html")
    assert "moves[0].migration_typ is unknown" in Path("page.html").read_text(encoding="utf-8")


def test_a_plan_made_with_a_metrics_file():
    loads = {"fixed": 80, "web": 80, "db": 10}
    rows = [f"2026-01-05T10:00:00Z,{guest},{cpu},512" for guest, cpu in loads.items()]
    Path("m.csv").write_text("\n".join(["timestamp,instance_id,cpu_percent,ram_mb", *rows]))
    made = trimtab("plan", "cloud.json", "--metrics", "m.csv", "-o", "p.json", "--html", "new.html")
    assert made.status == 0, made.err
    assert page("new.html").row("A")[3] == "30.0% → 15.0%"
    trimtab("report", "cloud.json", "p.json", "-o", "page.html")
    assert (page().tone, "other load" in page().headline) == ("caution", True)
    assert [page().row(name)[3] for name in "AC"] == ["30.0% → 15.0%", "unknown"]
    trimtab("report", "cloud.json", "p.json", "--metrics", "m.csv", "-o", "page.html")
    assert (page().tone, page().rows) == ("good", page("new.html").rows)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("plan cloud.json --html cloud.json", "is also an input"),
        ("plan cloud.json -o x --html ./x", "both -o and --html"),
        ("plan absent.json --html no/x", "there is no folder"),
        ("drain cloud.json A --html cloud.json", "is also an input"),
        ("drain cloud.json A --waves --html x", "--waves makes several"),
        ("undo cloud.json bare.json --html bare.json", "is also an input"),
        ("demo -o x --html x", "both -o and --html"),
        ("report cloud.json -o cloud.json", "is also an input"),
        ("report cloud.json bare.json -o bare.json", "is also an input"),
        ("report cloud.json --metrics bare.json -o bare.json", "is also an input"),
        ("report absent.json -o .", "it is a folder"),
        ("report cloud.json cloud.json -o x", "not a valid plan"),
        ("report cloud.json -p treshold=3 -o x", "Did you mean 'threshold'?"),
        ("report cloud.json -p threshold=0.3 -o x", "from 1 to 100"),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(command, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = trimtab(*command.split())
    assert (done.status, cause in done.err) == (2, True), done.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_plans_threshold_cannot_be_swapped():
    trimtab("plan", "cloud.json", "-o", "p.json")
    done = trimtab("report", "cloud.json", "p.json", "-p", "threshold=90", "-o", "x")
    assert (done.status, "has its own parameters" in done.err) == (2, True)


def test_the_demo_ends_with_a_page_and_leaves_the_folder_alone(tmp_path):
    last = trimtab("demo", "--hosts", 12).out.splitlines()[-1]
    kept = tmp_path.resolve() / "cache/trimtab/demo.html"
    assert last.strip() == kept.as_uri()
    assert "12 hosts" in page(kept).text
    assert sorted(os.listdir()) == ["bare.json", "cloud.json"]


def test_the_demo_needs_no_cache(tmp_path):
    (tmp_path / "cache").write_text("a file in the way")
    done = trimtab("demo", "--hosts", 12)
    assert (done.status, done.out.split()[-2:]) == (0, ["--html", "plan.html"])


@pytest.mark.parametrize(("name", "shown"), ODD_NAMES.items())
def test_names_stay_text_in_the_terminal(name, shown):
    oddly_named_cloud(name).write(Path("odd.json"))
    planned = trimtab("plan", "odd.json", "-o", "p.json", "--html", "page.html").out
    assert f"Mind {shown}." in planned
    assert f"{shown}a" in planned
    listed = trimtab("topology", "odd.json").out
    assert f"{shown}g" in listed
    trimtab("drain", "odd.json", f"{name}c", "-o", "p.json")
    reported = trimtab("report", "odd.json", "p.json", "-o", "page.html").out
    assert f"{shown}c" in reported
    assert not set(planned + listed + reported) & set("\x00\x1b\u202e\u200f")


def test_a_plan_with_no_page_loads_no_templates():
    code = "import sys, trimtab.cli.planning; print('jinja2' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"
