import re
from pathlib import Path

import pytest

from trimtab.config.conf_file import read_settings
from trimtab.config.nova_conf import CURRENT_OPTIONS
from trimtab.config.sections import OPTIONS
from trimtab.config.settings import Settings

DOCS = Path(__file__).parents[3] / "docs"
PAGE = (DOCS / "configuration.md").read_text()


def rows_under(heading):
    part = PAGE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [line for line in part.splitlines() if line.startswith("| `[")]


def option_rows():
    for section, options in OPTIONS.items():
        for name, field in options.items():
            value = field.default
            unset = field.default_factory in (dict, list) or value in (None, ())
            text = ", ".join(value) if isinstance(value, tuple) else str(value)
            default = "" if unset else f"`{text.lower() if isinstance(value, bool) else text}` "
            description = field.type.extra_json_schema["description"]
            yield f"| `[{section}] {name}` | {default}| {description} |"


def test_the_table_of_options_matches_the_code():
    expected = list(option_rows())
    assert rows_under("Options") == expected, "The table should be:\n" + "\n".join(expected)


def test_the_table_of_novas_options_matches_the_code():
    rows = (re.findall(r"`\[?(\w+)\]?`", row) for row in rows_under("The cloud's scheduler"))
    assert {(section, name) for section, *names in rows for name in names} == set(CURRENT_OPTIONS)


@pytest.mark.parametrize("page", ["alerting.md", "configuration.md", "metrics.md", "service.md"])
def test_the_examples_can_be_read(page, tmp_path):
    examples = re.findall(r"```ini\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        (tmp_path / "trimtab.conf").write_text(example)
        assert read_settings(tmp_path / "trimtab.conf") != Settings()
