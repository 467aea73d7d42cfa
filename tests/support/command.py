"""Run the `trimtab` command in this process."""

import contextlib
import io
import json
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
