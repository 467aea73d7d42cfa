import os
from contextlib import ExitStack

import pytest

from tests.support.sandbox import Paused


@pytest.fixture
def serve(monkeypatch, tmp_path):
    """Starts a sandbox, and points this process's OS_* variables at it."""
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    with ExitStack() as stack:

        def serve(snapshot, **options):
            sandbox = stack.enter_context(Paused(snapshot, **options))
            for name, value in sandbox.variables.items():
                monkeypatch.setenv(name, value)
            return sandbox

        yield serve
