"""The manual builds as a site, and a broken link stops the build."""

import subprocess
import sys

import pytest
import yaml

from tests.support.manual import ROOT


def build(config, site):
    command = [sys.executable, "-m", "mkdocs", "build", "-f", config, "-d", site]
    return subprocess.run(command, capture_output=True, text=True)


def test_the_manual_builds_with_the_files_that_it_links_to(tmp_path):
    done = build(ROOT / "mkdocs.yml", tmp_path)
    assert done.returncode == 0, done.stderr
    rules = "deploy/monitoring/alerts.yml"
    assert f'href="repository/{rules}"' in (tmp_path / "alerting.html").read_text()
    assert (tmp_path / "repository" / rules).read_text() == (ROOT / rules).read_text()
    assert [page.name for page in tmp_path.rglob("*.html") if "```" in page.read_text()] == []


@pytest.mark.parametrize("link", ["gone.md", "index.md#gone", "../gone.yml", "../NOTES.md#gone"])
def test_a_broken_link_is_an_error(link, tmp_path):
    config = yaml.safe_load((ROOT / "mkdocs.yml").read_text())
    config |= {"nav": ["index.md"], "hooks": [str(ROOT / hook) for hook in config["hooks"]]}
    (tmp_path / "mkdocs.yml").write_text(yaml.safe_dump(config))
    (tmp_path / "NOTES.md").write_text("# Notes\n")
    (tmp_path / "docs").mkdir()
    (tmp_path / "docs/index.md").write_text(f"# Home\n\n[A link]({link})\n")
    done = build(tmp_path / "mkdocs.yml", tmp_path / "site")
    assert done.returncode == 1
    assert "gone" in done.stderr and "Aborted with 1 warnings" in done.stdout
