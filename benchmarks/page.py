"""Rewrite the figures of docs/benchmarks.md, and its chart, from the saved results."""

import json
import re
import sys

from benchmarks import chart, tables
from benchmarks.environments import ROOT, BenchError

RESULTS = ROOT / "build/bench.json"
PAGE = ROOT / "docs/benchmarks.md"
_NEED_TRACES = ("recorded", "fortnight", "backtest")  # With no result, their figures stay.
_BLOCK = re.compile(r"(<!-- bench:(\w+) -->\n).*?(<!-- /bench -->)", re.DOTALL)


def saved_results(path=RESULTS):
    try:
        return json.loads(path.read_bytes()) if path.exists() else {}
    except ValueError as error:
        raise BenchError(f"{path} is damaged ({error}); delete it and run `make bench`.") from None


def rewrite(results, page=PAGE):
    """Only sections that the page names are published, so a user's own snapshots never are."""
    text, derived = page.read_text(), {"wins": tables.peers_wins, "conditions": tables.conditions}
    names = [block[2] for block in _BLOCK.finditer(text) if block[2] not in derived]
    names = [name for name in names if name in results or name not in _NEED_TRACES]
    if missing := [name for name in names if name not in results]:
        raise BenchError(f'some results are missing: run `make bench ONLY="{" ".join(missing)}"`.')
    published = {name: results[name] for name in names}
    blocks = {name: tables.section_text(section) for name, section in published.items()}
    blocks |= {name: derive(published) for name, derive in derived.items()}
    page.with_suffix(".svg").write_text(chart.draw(published["peers"]["contests"]))
    page.write_text(with_blocks(text, blocks))


def with_blocks(text, blocks):
    def new(old):
        return f"{old[1]}\n{blocks[old[2]]}\n\n{old[3]}" if old[2] in blocks else old[0]

    return _BLOCK.sub(new, text)


if __name__ == "__main__":
    try:
        rewrite(saved_results())
    except BenchError as error:
        sys.exit(f"bench: {error}")
