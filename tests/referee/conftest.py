"""Tests that Nova's own scheduler code judges. The first run installs Nova."""

import pytest

from tests.support.referee import Referee


@pytest.fixture(scope="session")
def referee():
    with Referee() as judge:
        yield judge
