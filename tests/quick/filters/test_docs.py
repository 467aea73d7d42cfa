"""docs/filters.md names every filter and code."""

from pathlib import Path

from trimtab.filters.catalogue import ALWAYS, BUILT_IN
from trimtab.filters.policies.defaults import POLICIES

PAGE = Path(__file__).resolve().parents[3] / "docs/filters.md"


def test_every_rule_is_on_the_page():
    rules = [*ALWAYS, *(kind for kinds in POLICIES.values() for kind in kinds)]
    names = [*BUILT_IN, *(kind.code for kind in rules)]
    text = PAGE.read_text(encoding="utf-8").replace(":CLASS`", "`")
    assert [name for name in names if f"`{name}`" not in text] == []
