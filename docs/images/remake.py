"""Remake report.png from the demo's page: `.venv/bin/python -m docs.images.remake`."""

import tempfile
from pathlib import Path

from tests.support.browser import Visits, launched
from tests.support.command import trimtab

WIDTH = 1100


def main():
    with tempfile.TemporaryDirectory() as folder, launched() as browser:
        report = Path(folder, "demo.html")
        if (done := trimtab("demo", "--html", report)).status:
            raise SystemExit(done.err)
        page = Visits(browser)(report, viewport={"width": WIDTH, "height": 1400})
        legend = page.locator(".heat .legend").bounding_box()
        top = {"x": 0, "y": 0, "width": WIDTH, "height": legend["y"] + legend["height"] + 18}
        page.screenshot(path=Path(__file__).with_name("report.png"), clip=top)


if __name__ == "__main__":
    main()
