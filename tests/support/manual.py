"""The manual's pages, and the code in them."""

import re
import shlex
import textwrap
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SERVICE_CONFIG = "/etc/trimtab/trimtab.conf"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    return [textwrap.dedent(block) for block in found]


def page_name(page):
    return str(page.relative_to(ROOT))


def commands(text, program="trimtab"):
    """The arguments of each call. A line goes on after a backslash, and within quotes."""
    pending = ""
    for line in text.replace("\\\n", "").splitlines():
        try:
            words = shlex.split(pending := f"{pending}{line}\n", comments=True)
        except ValueError:
            continue
        pending = ""
        while words and "=" in words[0]:  # Variables for the command.
            del words[0]
        if words and Path(words[0]).name == program:
            ends = [at for at, word in enumerate(words) if word in ("|", ">", "&", "&&")]
            yield words[1 : min(ends, default=None)]
    assert not pending, f"a quote is never closed: {pending}"


def commands_of(page, program="trimtab"):
    return list(commands("".join(blocks(page, "(?:sh|bash|shell)")), program))
