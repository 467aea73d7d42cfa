"""Write the manual's reference from the code: `python -m tests.support.reference`."""

from tests.support import command_reference, option_tables, parameter_tables
from tests.support.manual import ROOT

REGENERATE = "The page is out of date. Run: python -m tests.support.reference"


def pages():
    """Each page that is generated, wholly or in part, with the text that it must have."""
    yield ROOT / "docs/commands.md", command_reference.page()
    page = ROOT / "docs/configuration.md"
    yield page, option_tables.with_tables(page.read_text())
    page = ROOT / "docs/host-grouping.md"
    yield page, option_tables.with_multipliers(page.read_text())
    for page, rows in parameter_tables.pages():
        yield page, parameter_tables.with_table(page.read_text(), rows)


if __name__ == "__main__":
    for page, text in pages():
        page.write_text(text)
