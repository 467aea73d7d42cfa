"""A stand-in for the lab's script. It fails as often as the file `failures` in `--dir` says."""

import sys
from pathlib import Path

folder = Path(sys.argv[3])
with open(folder / "calls", "a") as calls:
    print(sys.argv[1], *sys.argv[4:], file=calls)
number = len((folder / "calls").read_text().splitlines())
(folder / "log").mkdir(exist_ok=True)
(folder / "log/nova.log").write_text(f"try {number}")
if number <= int((folder / "failures").read_text()):
    sys.exit(f"nova exited in try {number}")
