"""The manual's pages, and the code in them."""

import re
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    return [textwrap.dedent(block) for block in found]


def page_name(page):
    return str(page.relative_to(ROOT))
