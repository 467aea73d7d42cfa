"""The README's and the tutorial's first lines work on a minimal Debian, for a user who is not root.

`make test` takes minutes, so it does not run here again.
"""

import re

import pytest

from tests.deploy.containers import CAS
from tests.support.manual import ROOT, shell_lines

AS_USER = ["--user=user", "--workingdir=/home/user/trimtab", "--env=HOME=/home/user"]
PIP = [f"--volume={CAS}:{CAS}:ro", f"--env=PIP_CERT={CAS}", "--env=PIP_COMPILE=0"]


@pytest.fixture
def debian(store):
    """With a copy of the checkout, and the packages that the README asks for."""
    (install,) = re.findall(r"`sudo (apt install [^`]+)`", (ROOT / "README.md").read_text())
    with store.container("debian-python") as container:
        container.shell(
            f"apt update; {install} --yes; useradd --create-home user; mkdir ~user/trimtab\n"
            "cp -r /checkout/{Makefile,pyproject.toml,README.md,LICENSE,src} ~user/trimtab\n"
            "chown -R user ~user",
            f"--volume={ROOT}:/checkout:ro",
        )
        yield container


def test_make_installs_and_runs_the_demo_or_says_what_is_missing(debian):
    assert debian.shell("command -v git gcc pip || true") == ""
    demo = shell_lines("README.md", "make")[0].text
    assert "See this plan in a browser" in debian.shell(demo, *AS_USER, *PIP)

    tutorial = [line.text for line in shell_lines("docs/tutorial.md", "make", "source")]
    printed = debian.shell("\n".join([*tutorial, "command -v trimtab"]), *AS_USER)
    assert printed.endswith("/home/user/trimtab/.venv/bin/trimtab")

    debian.shell("apt remove --yes 'python3*-venv'; rm ~user/trimtab/.venv/ready")
    assert "apt install python3-venv`." in debian.shell("! make demo 2>&1", *AS_USER)
    assert "Install Python 3.11" in debian.shell("! make demo PYTHON=python2 2>&1", *AS_USER)
