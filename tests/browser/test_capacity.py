"""The capacity page in a real browser. `visit` fails a test on any console error."""

from datetime import timedelta

from msgspec.structs import replace
from playwright.sync_api import expect

from trimtab.capacity.counting import cloud_capacity, day_figures
from trimtab.demo.generate import generate_cloud
from trimtab.report.html.capacity import capacity_page


def test_a_flavor_can_be_found_and_the_page_fits_a_phone(visit, tmp_path):
    cloud = generate_cloud(hosts=24)
    earlier = (
        replace(cloud, taken_at=cloud.taken_at - timedelta(days), instances=cloud.instances[days:])
        for days in (0, 20, 40)
    )
    found = cloud_capacity(cloud, history=[day_figures(each) for each in earlier])
    (path := tmp_path / "page.html").write_text(capacity_page(found), encoding="utf-8")
    page = visit(path, viewport={"width": 360, "height": 700})
    whole, wanted = page.locator("#group-1"), found.groups[0].flavors[0]
    expect(whole.locator(".chart")).to_be_visible()
    assert not page.evaluate("document.documentElement.scrollWidth > innerWidth")
    whole.get_by_role("searchbox").fill(wanted.flavor)
    expect(whole.locator("tbody tr:visible")).to_have_count(1)
    expect(whole.locator("tbody tr:visible td").nth(1)).to_have_text(f"{wanted.fit:,}")
