"""Run the `trimtab` command in this process."""

import contextlib
import io
import json
import os
import sys
from typing import NamedTuple
from unittest.mock import patch

from trimtab.cli.main import run


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def json(self):
        return json.loads(self.out)


def trimtab(*args):
    out, err = io.TextIOWrapper(io.BytesIO(), encoding="utf-8"), io.StringIO()
    status = 0
    with (
        patch.object(sys, "argv", ["trimtab", *map(str, args)]),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            run()
        except SystemExit as exit:
            status = exit.code or 0
    out.seek(0)
    return Result(status, out.read(), err.getvalue())


def only_cloud(monkeypatch, variables):
    """Lead commands to the cloud of these OS_* variables, and to none of the developer's own."""
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)


def only_cloud_is_prod(monkeypatch, variables, folder):
    """As `only_cloud`, and `--os-cloud prod` leads there too."""
    login = {name[3:].lower(): value for name, value in variables.items()}
    prod = {"region_name": login.pop("region_name"), "auth": login}
    (file := folder / "clouds.yaml").write_text(json.dumps({"clouds": {"prod": prod}}))
    only_cloud(monkeypatch, variables | {"OS_CLIENT_CONFIG_FILE": str(file)})
