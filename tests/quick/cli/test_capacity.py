"""`trimtab capacity`, as a user types it."""

from pathlib import Path

import pytest

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab


def write(name, day, guests, **fields):
    """Each guest takes 4 of the 128 GiB."""
    cloud = Cloud("A", "B").zone("<b>east", "A").zone("west", "B")
    for number in range(guests):
        cloud.guest(f"g{number}", "AB"[number % 2], gib=4)
    cloud.data |= {"taken_at": day and f"2026-01-{day:02}T10:00:00Z", **fields}
    return cloud.write(Path(name))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    only_cloud(monkeypatch, {})
    for name, day, guests in (("a.json", 1, 4), ("b.json", 8, 11), ("c.json", 15, 18)):
        write(name, day, guests, cloud={"id": "one"})


def said(*words):
    return " ".join(trimtab("capacity", *words).out.split())


def test_the_newest_snapshot_is_counted_and_the_others_give_the_trend():
    words = ("b.json", "c.json", "a.json", "--flavor", "flavor-g0")
    whole = trimtab("capacity", *words, "--format", "json").json()["groups"][0]
    assert (whole["flavors"][0]["fit"], whole["trend"]["runs_out"]) == (14, "2026-01-29")
    assert "RAM will run out about 2026-01-29" in said(*words)
    assert "The whole cloud runs out of room about 2026-01-29" in said(*words)
    assert "Use grows by 4 GiB of RAM a day." in said(*words)
    assert "about 2026-02-14" in said(*words, "--add", 1, "--like", "A")


def test_a_trend_has_no_empty_range_and_keeps_the_fraction_of_a_slow_growth():
    days = [write(f"{day}.json", day, guests) for day, guests in ((1, 4), (9, 7), (17, 10))]
    text = said(*days)
    assert "Use grows by 1.5 GiB of RAM a day." in text
    assert "The growth has been even, so there is no range." in text


def test_the_guests_of_a_host_that_is_down_already_need_room_too():
    cloud = Cloud("A", "B", "C").guest("dead", "C", gib=40).guest("live", "B", gib=40)
    cloud.data["hosts"][2]["state"] = "down"
    path = cloud.write(Path("down.json"))
    assert 'down already: C. "With failover" keeps room for them' in said(path)
    assert trimtab("capacity", path, "--without", "B").status == 1
    assert "no room for 1 existing guest" in said(path, "--without", "B")
    assert trimtab("capacity", path, "--without", "B", "--add", 1, "--like", "A").status == 0


def test_a_zone_that_is_full_is_named_at_the_top():
    write("full.json", 1, 31)
    assert "fit elsewhere do not fit in zone <b>east." in said("full.json")


def test_a_short_history_is_said_once():
    assert said("a.json", "c.json").count("The history is too short for a trend. It has 2") == 1


def test_a_snapshot_that_lacks_a_cell_is_left_out_of_the_trend():
    write("b.json", 8, 1, unread_hosts=["C"])
    text = said("a.json", "b.json", "c.json")
    assert "It has 2 days" in text and "The trend leaves out b.json" in text


def test_a_loss_that_leaves_guests_without_room_is_status_1():
    assert trimtab("capacity", "a.json", "--without", "A").status == 0
    assert trimtab("capacity", "c.json", "--without", "zone:west").status == 1
    assert "no room for 2 existing guests" in said("c.json", "--without", "zone:west")


def test_the_page_has_the_figures_and_keeps_names_as_text():
    assert trimtab("capacity", "a.json", "b.json", "c.json", "--html", "p.html").status == 0
    page = Path("p.html").read_text()
    assert "Zone &lt;b&gt;east" in page and "<b>east" not in page
    assert "RAM will run out about 2026-01-29" in page and page.count('class="chart') == 3


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("", "no cloud is named"),
        ("a.json --without A B", "as in --without A,B"),
        ("a.json --add 2", "--add and --like together"),
        ("a.json --like A", "--add and --like together"),
        ("a.json --add 2 --like Z", "no host 'Z'"),
        ("a.json --without Z", "no host 'Z'"),
        ("a.json --without ,", "names no host"),
        ("a.json --flavor flavor-g", "Did you mean"),
        ("a.json --zone wets", "Did you mean 'west'"),
        ("a.json --aggregate rack", "no aggregate 'rack'"),
        ("a.json b.json --html a.json", "would be lost"),
        ("a.json undated.json", "undated.json: has no taken_at"),
        ("a.json other.json", "a.json and other.json are not the same cloud"),
        ("other.json --max-migrations 5", "would make 120 plans"),
    ],
)
def test_bad_input_gets_one_message_and_status_2(words, message):
    write("undated.json", None, 1)
    write("other.json", 2, 40, cloud={"id": "two"})
    done = trimtab("capacity", *words.split())
    assert (done.status, done.out, message in done.err) == (2, "", True), done.err
