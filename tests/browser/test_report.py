"""Reports in a real browser. `visit` fails a test on any outside request or console error."""

import random
import uuid

import pytest
from msgspec.structs import replace
from playwright.sync_api import expect

from tests.support.command import trimtab
from tests.support.pages import ODD_NAMES, hot_cloud, made_up_replay, oddly_named_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.model.plan import Move, Plan, Unresolved
from trimtab.model.snapshot import Flavor, Host, Instance, Snapshot, Usage
from trimtab.planner.effects import service_action
from trimtab.report.html.listing import SHOWN
from trimtab.report.html.replay import replay_page
from trimtab.report.html.report import report_page

PHONE = {"width": 360, "height": 700}
MOVES = "#moves tbody tr:visible"
# The lowest contrast of any text with what is behind it, as WCAG reckons it.
LOWEST_CONTRAST = """() => {
  const light = (colour) => colour.match(/[\\d.]+/g).slice(0, 3).map((part) => part / 255)
    .map((c) => (c <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4))
    .reduce((sum, c, at) => sum + c * [0.2126, 0.7152, 0.0722][at], 0.05);
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === "rgba(0, 0, 0, 0)" ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => [...node.childNodes].some((n) => n.nodeType === 3 && n.data.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map((node) => {
    const style = getComputedStyle(node);
    const ratio = light(node.ownerSVGElement ? style.fill : style.color) / light(behind(node));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


def written(folder, html):
    (path := folder / "page.html").write_text(html, encoding="utf-8")
    return path


def style(page, selector, name):
    return page.locator(selector).first.evaluate(f"(node) => getComputedStyle(node).{name}")


def spills_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth > innerWidth")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    path = tmp_path_factory.mktemp("demo") / "page.html"
    return path, trimtab("demo", "--html", path, "--format", "json").json()


def test_the_verdict_and_the_picture_need_no_scrolling(visit, demo):
    path, plan = demo
    page = visit(path)
    expect(page.get_by_role("heading", level=1)).to_have_text(plan["summary"])
    before, after = page.locator("#load .chart").all()
    expect(after).to_be_in_viewport(ratio=1)
    line = before.locator(".threshold").bounding_box()["y"]
    assert before.locator("path.hot").bounding_box()["y"] < line
    assert after.locator("path.calm").bounding_box()["y"] >= line
    assert after.locator("path.hot").count() == 0


def test_moves_are_searched_by_keyboard_alone(visit, demo):
    path, plan = demo
    page, move = visit(path), plan["moves"][2]
    for name in ("Skip to the content", "Zones", "Moves"):
        page.keyboard.press("Tab")
        expect(page.get_by_role("link", name=name)).to_be_focused()
        assert style(page, ":focus", "outlineStyle") == "solid"
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.type(f"{move['destination'].upper()} {move['instance'][:8]}")
    expect(page.locator(MOVES)).to_have_count(1)
    expect(page.locator(MOVES)).to_contain_text(move["reason"])
    expect(page.locator("#moves [role=status]")).to_have_text(f"1 of {len(plan['moves'])} match")
    page.keyboard.press("Escape")
    expect(page.locator(MOVES)).to_have_count(len(plan["moves"]))
    page.keyboard.press("Tab")
    expect(page.get_by_role("region", name="Table of moves")).to_be_focused()


def test_without_scripts_only_search_is_missing(visit, demo):
    path, plan = demo
    page = visit(path, java_script_enabled=False)
    expect(page.locator(MOVES)).to_have_count(len(plan["moves"]))
    expect(page.locator("#load path.hot")).to_be_visible()
    expect(page.locator("input:visible")).to_have_count(0)
    page.get_by_text("Parameters and filters").press("Enter")
    expect(page.get_by_text("ComputeFilter")).to_be_visible()


def test_text_is_legible_in_light_and_dark_whatever_the_verdict(visit, tmp_path):
    cloud = hot_cloud().snapshot()
    blocked = make_plan(cloud, parameters={"threshold": 2})
    page = visit(written(tmp_path, ""))
    for plan in (make_plan(cloud), blocked, Plan(moves=[Move("gone", "A", "B")])):
        page.goto(written(tmp_path, report_page(cloud, plan).html).as_uri())
        grounds = set()
        for scheme in ("light", "dark"):
            page.emulate_media(color_scheme=scheme)
            assert page.evaluate(LOWEST_CONTRAST) >= 4.5
            grounds.add(style(page, "body", "backgroundColor"))
        assert len(grounds) == 2


def test_a_hot_host_differs_in_shape_and_not_only_in_colour(visit, demo):
    page = visit(demo[0])
    shapes = [
        style(page, f".heat .{kind}", "backgroundImage") for kind in ("s4", "hot", "disabled")
    ]
    assert [shape.split("(")[0] for shape in shapes] == [
        "none",
        "conic-gradient",
        "linear-gradient",
    ]


def test_print_is_light_and_cuts_nothing_off(visit, demo):
    page = visit(demo[0], color_scheme="dark", viewport={"width": 720, "height": 1000})
    cut = """[...document.querySelectorAll('.scroll')].some((box) =>
        box.scrollHeight > box.clientHeight || box.scrollWidth > box.clientWidth)"""
    assert page.evaluate(cut)
    page.emulate_media(media="print")
    assert not page.evaluate(cut)
    assert style(page, "body", "backgroundColor") == "rgb(255, 255, 255)"
    assert style(page, ".heat .hot", "printColorAdjust") == "exact"


def test_names_stay_text_in_the_table_and_in_what_search_unpacks(visit, tmp_path):
    name, shown = "".join(ODD_NAMES), "".join(ODD_NAMES.values())
    cloud = oddly_named_cloud(name).snapshot()
    plan = make_plan(cloud)
    filler = [Move("other", "A", "B")] * SHOWN
    html = report_page(
        cloud, replace(plan, moves=plan.moves + filler + plan.moves), is_new=True
    ).html
    page = visit(written(tmp_path, html), viewport=PHONE)
    page.locator("#moves input").fill("<script>")
    page.locator("#moves .added").first.wait_for()
    expect(page.locator(f"{MOVES} td:nth-child(2)")).to_have_text([shown, shown])
    assert (page.locator("script").count(), page.locator("img").count()) == (1, 0)
    assert not spills_sideways(page)


def test_the_policy_stops_what_the_page_did_not_bring(visit, demo, tmp_path):
    html = demo[0].read_text(encoding="utf-8")
    tampered = html.replace("</main>", "<script>document.title = 'ran'</script></main>")
    assert visit(written(tmp_path, tampered)).title() != "ran"
    visit.expect_problem("Content Security Policy")


def test_the_fixture_notices_a_request_for_another_file(visit, tmp_path):
    visit(written(tmp_path, '<img src="other.png">'))
    visit.expect_problem("outside request")
    visit.expect_problem("Failed to load resource")


def test_5000_hosts_with_50000_moves_fit_in_5_mb_and_are_all_searchable(visit, tmp_path):
    rng = random.Random(1)
    names = [f"compute-{at:04}.rack-{at // 40:03}.example.org" for at in range(5000)]
    guests = [
        Instance(ident, names[at % 2500], "small", f"vm-{at}", usage=Usage(rng.uniform(0, 90)))
        for at in range(50_000)
        for ident in [str(uuid.UUID(int=rng.getrandbits(128)))]
    ]
    peaks = [f"{name} peaks at {rng.uniform(0, 90):.1f}% CPU." for name in names]
    moves = []
    for at, guest in enumerate(guests):
        to = rng.randrange(2500, 5000)
        move = Move(guest.id, guest.host, names[to], step=at // 2500, instance_name=guest.name)
        moves.append(
            replace(move, reason=f"Empties {guest.host}. After the whole plan, {peaks[to]}")
        )
    hosts = [Host(name, 64, 2**18, 2000) for name in names]
    cloud = Snapshot(
        version=1, hosts=hosts, flavors=[Flavor("small", 2, 2048, 9)], instances=guests
    )
    plan = Plan(
        moves=moves,
        actions=[service_action(name, "disabled") for name in names[:2500]],
        unresolved=[
            Unresolved(host=name, reason=f"{name} is kept. " * 10) for name in names[2500:]
        ],
    )
    path = written(tmp_path, report_page(cloud, plan, is_new=True).html)
    assert path.stat().st_size < 5_000_000
    page = visit(path)
    assert page.locator(".zone i").count() == 10_000
    assert not spills_sideways(page)
    page.locator("#moves input").fill(guests[-1].id)
    # Not `expect`, which describes the whole page each time that it has to wait.
    assert moves[-1].reason in page.locator("#moves .added").text_content()
    assert page.locator("#moves [role=status]").text_content() == "1 of 50,000 match"


def test_a_replay_plots_both_courses_in_different_strokes(visit, tmp_path):
    page = visit(written(tmp_path, replay_page(made_up_replay((30.0, 50.0)))), viewport=PHONE)
    looks = [f"#history .chart .{look}" for look in ("untouched", "balanced")]
    untouched, balanced = (page.locator(look).bounding_box() for look in looks)
    assert untouched["y"] < balanced["y"]
    assert len({style(page, look, "strokeDasharray") for look in looks}) == 2
    expect(page.locator("#thresholds tbody tr")).to_have_count(2)
    assert page.evaluate(LOWEST_CONTRAST) >= 4.5
    assert not spills_sideways(page)
