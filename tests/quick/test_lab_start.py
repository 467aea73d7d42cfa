"""The second try at starting the lab, with a stand-in for its script."""

from pathlib import Path

import pytest

from tests.support.lab import Lab


class FailingLab(Lab):
    script = Path(__file__).parents[1] / "support/failing_lab_script.py"


@pytest.fixture
def failing(tmp_path):
    def failing(times):
        (tmp_path / "failures").write_text(str(times))
        return FailingLab(tmp_path, port=0)

    return failing


def test_a_failed_start_is_tried_again_with_a_warning_and_its_logs_are_kept(failing, tmp_path):
    with pytest.warns(RuntimeWarning, match="nova exited in try 1"):
        failing(1).run("up", "--fresh")
    assert (tmp_path / "calls").read_text() == "up --fresh\n" * 2
    assert (tmp_path / "log-of-failed-start/nova.log").read_text() == "try 1"


def test_a_second_failure_is_final(failing):
    with pytest.warns(RuntimeWarning), pytest.raises(RuntimeError, match="nova exited in try 2"):
        failing(2).run("up")


@pytest.mark.parametrize(("verb", "failures"), [("up", 0), ("status", 1)])
def test_nothing_else_is_repeated(failing, tmp_path, verb, failures):
    assert failing(failures).run(verb, check=False).returncode == failures
    assert (tmp_path / "calls").read_text() == f"{verb}\n"
