"""The manual's pages, the code in them, and the tests that run it."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])
SERVICE_CONFIG = "/etc/trimtab/trimtab.conf"

COMMANDS = "tests/packaging/test_manual_commands.py"
BENCHMARKS = "tests/packaging/test_manual_benchmarks.py"
CLIENTS = "tests/lab/test_manual_clients.py"
KEYSTONE = "tests/lab/test_manual_clients.py::test_the_service_gets_its_user_and_endpoint"
IRONIC = "tests/power/test_ironic.py::test_a_host_is_switched_off_and_woken"
PROMETHEUS = "tests/prometheus/test_custom_metrics.py::test_the_manuals_commands_run"
GROUPING_GUIDE = "tests/lab/test_sandbox_clients.py::test_the_guides_commands_print_what_it_shows"


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?) *```", (ROOT / page).read_text(), re.DOTALL)
    return [textwrap.dedent(block) for block in found]


def page_name(page):
    return str(page.relative_to(ROOT))


@dataclass(frozen=True)
class Line:
    """One shell command of the manual."""

    text: str  # As it is typed, for `sh -c`.
    shown: str = ""  # The output that a console block shows for it.

    @property
    def words(self):
        """The program and its arguments, without variables before it or a pipe after it."""
        words = shlex.split(self.text.replace("\\\n", ""), comments=True)
        words = dropwhile(re.compile(r"\w+=(?!\$\()").match, words)
        words = takewhile(lambda word: word not in ("|", ">", "&", "&&"), words)
        return [re.sub(r"^\w+=\$\(", "", word) for word in words]

    @property
    def program(self):
        return Path(self.words[0]).name if self.words else ""


def is_whole(text):
    """A command goes on after a backslash, and within quotes."""
    try:
        shlex.split(text, comments=True)
    except ValueError:
        return False
    return True


def lines_in(block, prompt=""):
    """The commands of a block. If they have a prompt, the rest is their output."""
    found, rows = [], iter(block.splitlines())
    for row in rows:
        if not row.startswith(prompt):
            if found:
                found[-1] = Line(found[-1].text, f"{found[-1].shown}{row}\n")
            continue
        text = row.removeprefix(prompt)
        while not is_whole(text):
            more = next(rows, None)
            assert more is not None, f"a command never ends: {text}"
            text += f"\n{more}"
        if shlex.split(text, comments=True):
            found.append(Line(text))
    return found


def shell_lines(page, *programs):
    """The commands of a page's sh and console blocks, in order: all, or those of some programs.

    A block that starts with `#!` is a file to save, and has no commands.
    """
    pattern = r"```(sh|bash|shell|console)\n(.*?) *```"
    return [
        line
        for language, block in re.findall(pattern, (ROOT / page).read_text(), re.DOTALL)
        if not block.lstrip().startswith("#!")
        for line in lines_in(textwrap.dedent(block), "$ " if language == "console" else "")
        if not programs or line.program in programs
    ]


def runner_of(page, line):
    """The test that runs a line wherever it is added, or None. That test asks `lines_for`."""
    name = page_name(page)
    words = shlex.shlex(line.text, posix=True, punctuation_chars=True)
    if {"|", "||", "&&", ";"} & set(words):  # Most of these tests would run only the first program.
        return None
    if name == "docs/benchmarks.md" and line.program in ("make", "python"):
        return BENCHMARKS
    if line.program not in ("trimtab", "openstack"):
        return None
    if name == "docs/host-grouping.md":
        return GROUPING_GUIDE
    if line.program == "openstack":
        by_noun = dict.fromkeys(("user", "role", "service", "endpoint"), KEYSTONE)
        return (by_noun | {"baremetal": IRONIC}).get(line.words[1], CLIENTS)
    if "--config" in line.words and re.search("custom_|steal", line.text):
        return PROMETHEUS
    by_catalogue = line.words[1] in ("pause", "resume") and "--config" not in line.words
    return CLIENTS if by_catalogue or "PLAN" in line.words else COMMANDS


def lines_for(runner):
    """Each page that has lines for this test, with those lines."""
    found = {
        page_name(page): [line for line in shell_lines(page) if runner_of(page, line) == runner]
        for page in PAGES
    }
    return {page: lines for page, lines in found.items() if lines}
