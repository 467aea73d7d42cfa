"""Past a limit, a command refuses with its cause, within a cap on memory and on CPU time."""

import gzip
import json
import os
import resource
import subprocess
import sys

import pytest

from tests.support.clouds import Cloud
from tests.support.lab import BIN
from trimtab.limits import GIB, MIB

HEADER = b"timestamp,instance,cpu_percent,ram_mb\n"
ROW = b"2026-01-05T10:00:00Z,g,1,1\n"


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (3 * GIB // 2,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))


def refusal(*args, stdin=subprocess.DEVNULL):
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # Each thread takes address space.
    command = [BIN / "trimtab", *args]
    done = subprocess.run(
        command, stdin=stdin, capture_output=True, text=True, env=environment, preexec_fn=cap
    )
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    return done.stderr


@pytest.fixture
def cloud(tmp_path):
    (path := tmp_path / "cloud.json").write_text(json.dumps(Cloud("a").guest("g", "a").data))
    return path


@pytest.mark.parametrize(
    ("option", "limit"),
    [("--config", "16 MiB"), ("--scope", "4 MiB"), ("--metrics", "32 GiB"), (None, "2 GiB")],
)
def test_a_huge_file(tmp_path, cloud, option, limit):
    with (path := tmp_path / "huge").open("wb") as file:
        file.truncate(33 * GIB)  # It takes no room.
    assert f"{path}: it is larger than the limit of {limit}" in refusal(
        "plan", *((cloud, option, path) if option else (path,))
    )


@pytest.mark.parametrize(
    ("option", "start", "again", "cause"),
    [
        ("--nova-conf", b"", b"# x\n", "limit of 16 MiB"),
        (None, b'{"warnings": [', b'"x",', "too large for the memory"),
        ("--metrics", HEADER, b"x", "a line is longer than the limit"),
        ("--metrics", HEADER, b"\n", "lines without a sample"),
        ("--metrics", HEADER + b'"', b'\n","', "a quote is never closed"),
    ],
)
def test_an_endless_stream(cloud, option, start, again, cause):
    script = f"import os; os.write(1, {start!r})\nwhile True: os.write(1, {again!r} * 1000)"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([sys.executable, "-c", script], **pipes) as writer:
        args = (cloud, option, "/dev/stdin") if option else ("/dev/stdin",)
        assert cause in refusal("plan", *args, stdin=writer.stdout)


def test_a_gzip_bomb(tmp_path, cloud):
    path = tmp_path / "loads.csv.gz"
    path.write_bytes(gzip.compress(HEADER) + gzip.compress(ROW * MIB) * 100)
    assert "300 times its size" in refusal("plan", cloud, "--metrics", path)


def test_endless_nesting(tmp_path):
    (path := tmp_path / "deep.json").write_bytes(b'{"x":' + b"[" * (100 * MIB))
    assert "nested too deeply" in refusal("plan", path)
