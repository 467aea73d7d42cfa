import re
from pathlib import Path

import pytest

from trimtab.config.conf_file import read_settings
from trimtab.config.nova_conf import CURRENT_OPTIONS
from trimtab.config.settings import Settings

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "configuration.md").read_text()


def rows_under(heading):
    part = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line for line in part.splitlines() if line.startswith("| `[")]


def test_the_table_of_novas_options_matches_the_code():
    rows = (re.findall(r"`\[?(\w+)\]?`", row) for row in rows_under("The cloud's scheduler"))
    assert {(section, name) for section, *names in rows for name in names} == set(CURRENT_OPTIONS)


@pytest.mark.parametrize(
    "page", ["alerting", "applying", "automation", "configuration", "metrics", "service"]
)
def test_the_examples_can_be_read(page, tmp_path):
    examples = re.findall(r"```ini\n(.*?)```", (DOCS / f"{page}.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "trimtab.conf").write_text(example)
        assert read_settings(tmp_path / "trimtab.conf") != Settings()
