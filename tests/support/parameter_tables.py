"""Keep the parameter tables in docs/strategies/ in step with the code.

`python -m tests.support.parameter_tables` rewrites the table under each page's "## Parameters".
"""

import re
from pathlib import Path

from trimtab.strategies.catalogue import BUILT_IN, strategy_named
from trimtab.strategies.parameters import Parameters, describe

FOLDER = Path(__file__).parents[2] / "docs" / "strategies"
_TABLE = re.compile(r"(?<=## Parameters\n\n)(\|.*\n)*")


def pages():
    """Each page, with the rows that it must have: those that are not the common ones."""
    common = describe(Parameters)
    yield FOLDER / "README.md", common
    for name in BUILT_IN:
        own = describe(strategy_named(name).parameters_type)
        yield FOLDER / f"{name}.md", [row for row in own if row not in common]


def with_table(text, rows):
    assert "## Parameters\n\n" in text
    lines = ["| name | default | meaning |", "| --- | --- | --- |"]
    lines += [f"| `{row.name}` | `{row.default}` | {row.description} |" for row in rows]
    return _TABLE.sub(lambda _: "\n".join(lines) + "\n" if rows else "", text, count=1)


if __name__ == "__main__":
    for page, rows in pages():
        if page.exists():
            page.write_text(with_table(page.read_text(), rows))
