"""Search finds every guest and host and puts an exact name first. Long names stay readable."""

import random
import uuid

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.support.pages import made_up_replay
from trimtab.model.plan import Move, Plan, Unresolved
from trimtab.model.snapshot import Flavor, Host, Instance, Snapshot, Usage
from trimtab.report.html.replay import replay_page
from trimtab.report.html.report import report_page


def cloud_of(hosts, guests, host_name="node-{}", guest_name="web-{}"):
    rng, names = random.Random(1), [host_name.format(at) for at in range(hosts)]
    idents = [str(uuid.UUID(int=rng.getrandbits(128))) for _ in range(guests)]
    return Snapshot(
        version=1,
        hosts=[Host(name, 64, 2**18, 2000) for name in names],
        flavors=[Flavor("small", 2, 2048, 9)],
        instances=[
            Instance(ident, names[at % hosts], "small", guest_name.format(at), usage=Usage(10, 100))
            for at, ident in enumerate(idents)
        ],
    )


def plan_of(cloud, moving, stuck):
    end, why = cloud.hosts[-1].name, "is at 91.2% CPU, over the threshold of 60%, and it has room."
    return Plan(
        moves=[
            Move(guest.id, guest.host, end, instance_name=guest.name, reason=f"{guest.host} {why}")
            for guest in moving
        ],
        unresolved=[
            Unresolved(host=guest.host, instance=guest.id, reason=f"{guest.name} is locked.")
            for guest in stuck
        ],
    )


@pytest.fixture
def show(visit, tmp_path):
    def show(html, **options):
        (path := tmp_path / "page.html").write_text(html, encoding="utf-8")
        return visit(path, **options)

    return show


def first_found(page, where, text):
    page.locator(f"{where} input").fill("")
    page.locator(f"{where} [role=status]:empty").wait_for(state="attached")
    page.locator(f"{where} input").fill(text)
    page.locator(f"{where} [role=status]:not(:empty)").wait_for()
    return page.locator(f"{where} tbody td.name bdi").first.text_content()


def test_an_exact_name_comes_first_from_any_table_and_past_any_cut_off(show):
    cloud = cloud_of(300, 2000)
    guests = cloud.instances
    # web-1 does not move, web-2 is the last of the moves, and web-3 the last that is unresolved.
    plan = plan_of(cloud, [*guests[10:1200], guests[2]], [*guests[1200:1500], guests[3]])
    page = show(report_page(cloud, plan, is_new=True).html)
    for where in ("#find", "#moves", "#unresolved", "#guests", "#hosts"):
        for name in ("web-1", "web-2", "web-3", "node-2"):
            found = first_found(page, where, name.upper())
            # A table that holds a host's name in another column answers with those rows.
            assert found == name or (name == "node-2" and where not in ("#find", "#hosts"))
    assert first_found(page, "#find", guests[3].id) == "web-3"
    expect(page.locator("#find .found")).to_contain_text("No next step was found.")

    page.locator("#moves input").fill("")
    expect(page.locator("#moves tbody tr")).to_have_count(1000)
    expect(page.locator("#moves tbody td.name bdi").first).to_have_text("web-10")


def test_a_replay_finds_what_never_moves(show):
    cloud = cloud_of(300, 600)
    page = show(replay_page(made_up_replay(samples=3), cloud))
    for name in ("web-59", "node-29"):
        assert first_found(page, "#find", name) == name


def test_5000_hosts_with_150000_guests_fit_in_5_mb_and_each_is_found_by_its_id(show):
    cloud = cloud_of(5000, 150_000, "compute-{}.rack-17.example.org")
    guests = cloud.instances
    html = report_page(cloud, plan_of(cloud, guests[:40_000], guests[-900:]), is_new=True).html
    assert len(html.encode()) < 5_000_000
    assert "do not fit in this page" not in html
    page = show(html)
    for guest in (guests[39_999], guests[104_999], guests[-1]):
        assert first_found(page, "#find", guest.id) == guest.name


@pytest.mark.parametrize(("media", "width"), [("screen", 1280), ("screen", 1024), ("print", 703)])
def test_names_of_50_characters_leave_the_reason_readable(show, media, width):
    cloud = cloud_of(3, 6, "h" * 49 + "{}", "g" * 49 + "{}")
    plan, replay = plan_of(cloud, cloud.instances[:2], cloud.instances[3:5]), made_up_replay()
    [first], move = replay.moves, plan.moves[0]
    names = {name: getattr(move, name) for name in ("instance", "source", "destination")}
    timed = replace(first, **names, instance_name=move.instance_name, reason=move.reason)
    for html in (report_page(cloud, plan).html, replay_page(replace(replay, moves=[timed]))):
        page = show(html, viewport={"width": width, "height": 1000})
        page.emulate_media(media=media)
        cells = page.locator("section td.prose").all()
        assert cells
        for cell in cells:
            box, frame = cell.bounding_box(), cell.locator("xpath=ancestor::div[1]").bounding_box()
            assert box["width"] >= frame["width"] / 4
            assert box["x"] + box["width"] <= frame["x"] + frame["width"] + 1
