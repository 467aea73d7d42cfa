"""Offer examples/plugin to this process, as if it were installed."""

import tomllib
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/plugin"


def offer_example(folder, monkeypatch):
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    lines = []
    for group, entries in groups.items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (info := folder / "my_site-1.dist-info").mkdir()
    (info / "entry_points.txt").write_text("\n".join(lines))
    (info / "METADATA").write_text("Name: my_site\nVersion: 1\n")
    monkeypatch.syspath_prepend(folder)
    monkeypatch.syspath_prepend(EXAMPLE)
