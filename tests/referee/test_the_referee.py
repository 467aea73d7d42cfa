"""The referee's own tests import Nova, so they run in Nova's Python, which borrows this pytest."""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.referee import TOOLS, nova_python

RUN = """
import sys
sys.path.append(sys.argv[1])
import pytest
sys.exit(pytest.main(["-q", "-p", "no:cacheprovider", "--import-mode=prepend", "."]))
"""


def test_the_referee_passes_its_own_tests():
    done = subprocess.run(
        [nova_python(), "-c", RUN, Path(pytest.__file__).parents[1]],
        cwd=TOOLS / "referee",
        env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
