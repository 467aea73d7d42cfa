"""Each command of the manual has a test that runs it."""

import re
from collections import Counter

import pytest

from tests.support.manual import PAGES, ROOT, Line, lines_in, page_name, runner_of, shell_lines

# The lines that `runner_of` does not know: the file that runs them, their page, and their programs,
# once for each line.
RUN_BY_NAME = [
    ("tests/deploy/test_first_steps.py", "README.md", "make"),
    ("tests/deploy/test_first_steps.py", "docs/tutorial.md", "make source"),
    ("tests/packaging/installs.py", "docs/installing.md", "python3 pip"),
    ("tests/packaging/test_installs.py", "docs/installing.md", "pip pip"),
    ("tests/packaging/test_installs.py", "docs/service.md", "pip"),
    ("tests/deploy/conftest.py", "docs/installing.md", "mmdebstrap buildah buildah buildah"),
    ("tests/deploy/test_image.py", "docs/installing.md", "buildah podman podman podman podman"),
    ("tests/deploy/test_kubernetes.py", "docs/production.md", "kubectl helm kubectl helm"),
    ("tests/lab/test_ansible.py", "docs/production.md", "ansible-playbook"),
    ("tests/lab/test_manual_clients.py", "docs/reading-a-cloud.md", "python"),
]
EXCEPTIONS = {("README.md", "make test"): "It is the suite that runs this test."}
NOT_SHELL = {"csv", "ini", "json", "python", "text", "toml", "yaml"}


def lines_without_a_runner(page):
    return [
        line
        for line in shell_lines(page)
        if not runner_of(page, line) and (page_name(page), " ".join(line.words)) not in EXCEPTIONS
    ]


@pytest.mark.parametrize("page", PAGES, ids=page_name)
def test_a_test_runs_each_command(page):
    named = " ".join(programs for _, name, programs in RUN_BY_NAME if name == page_name(page))
    found = Counter(line.program for line in lines_without_a_runner(page))
    assert found == Counter(named.split()), "Run the line in a test, and add it to RUN_BY_NAME."


@pytest.mark.parametrize(("file", "page", "programs"), RUN_BY_NAME)
def test_the_named_test_takes_its_lines_from_the_manual(file, page, programs):
    source = (ROOT / file).read_text()
    assert "shell_lines(" in source
    assert [name for name in programs.split() if f'"{name}"' not in source] == []


def test_each_exception_is_still_needed():
    for page, text in EXCEPTIONS:
        assert text.split() in [line.words for line in shell_lines(page)]


def hidden_commands(text):
    """Blocks that hold commands, but in which `shell_lines` finds none."""
    typed = re.compile(r"(?m)^ *(\$ |(openstack|make|pip|helm|kubectl|sudo) |trimtab \w+ .*--)")
    return [
        block
        for language, block in re.findall(r"(?ms)^ *```(\w*)\n(.*?)^ *```", text)
        if (language == "console" and not re.match(r" *\$ ", block))
        or (language in ("sh", "bash", "shell") and block.lstrip().startswith("#!"))
        or (language == "text" and typed.search(block))
        or language not in {"sh", "bash", "shell", "console", *NOT_SHELL}
    ]


def test_the_only_commands_outside_those_blocks_are_the_hook_of_the_patch_night():
    hidden = [page_name(page) for page in PAGES for _ in hidden_commands(page.read_text())]
    assert hidden == ["docs/patch-night.md"], "Put commands in an sh block, or after `$ `."


@pytest.mark.parametrize(
    "block", ["\nls", "zsh\nls", "console\nls", "sh\n#!/bin/sh", "text\nopenstack server list"]
)
def test_a_command_in_another_kind_of_block_is_noticed(block):
    assert hidden_commands(f"```{block}\n```\n")


@pytest.mark.parametrize("text", ["curl x", "make bench", "trimtab demo && rm x", "trimtab a | jq"])
def test_no_test_claims_a_line_that_it_would_not_run_in_full(text):
    assert runner_of(ROOT / "docs/top.md", Line(text)) is None


def test_lines_are_read_as_a_shell_reads_them():
    text = "make demo  # it's short\nA=1 bin/trimtab plan \\\n -p 'x=[1,\n2]' > out\n# So.\n"
    assert [line.words for line in lines_in(text)] == [
        ["make", "demo"],
        ["bin/trimtab", "plan", "-p", "x=[1,\n2]"],
    ]
    assert lines_in("$ a\nb\n$ c\n", "$ ") == [Line("a", "b\n"), Line("c")]
