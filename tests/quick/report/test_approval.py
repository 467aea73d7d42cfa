"""What an approver needs from a report: the scope, the faults, next steps and freed hosts."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.pages import Reader, hot_cloud
from trimtab.audit.pipeline import make_plan
from trimtab.formats.files import read_plan
from trimtab.model.plan import Plan, Suggestion, Unresolved
from trimtab.model.scope import Scope
from trimtab.report.html.about import scope_text
from trimtab.report.html.guests import unresolved_table
from trimtab.report.html.report import report_page

NODE = "node_resource_consolidation"
FIXTURES = Path(__file__).parents[2] / "fixtures"


def read(*arguments, **options):
    return Reader(report_page(*arguments, **options).html)


def as_released(plan):
    """As the first release stored it: with no alerts, and no word of them."""
    return replace(plan, alerts=[], warnings=[], summary="No host is over 25% CPU.")


@pytest.mark.parametrize(
    ("advice", "said"),
    [
        ({}, "No next step was found."),
        ({"next_step": "Unlock it."}, "Next step: Unlock it."),
        (
            {"suggestions": (Suggestion("Enable B."), Suggestion("Enable C."))},
            "What would unblock it: Enable B. Or: Enable C.",
        ),
    ],
)
def test_a_guest_that_stays_has_its_id_and_a_next_step(advice, said):
    cloud = Cloud("A").guest("web", "A", id="id-1").snapshot()
    entry = Unresolved(host="A", instance="id-1", reason="It is stuck.", **advice)
    page = read(cloud, Plan(moves=[], unresolved=[entry]))
    assert page.row("web") == ["web id-1", "A", f"It is stuck. {said}"]


def test_so_does_each_guest_of_a_stored_drain():
    entries = read_plan(FIXTURES / "drain-1.json").unresolved
    rows = Reader(unresolved_table(entries, {})).rows[1 : 1 + len(entries)]
    assert [row[0].strip() for row in rows] == [entry.instance for entry in entries] != []
    assert all("What would unblock it" in row[2] or "No next step" in row[2] for row in rows)


@pytest.mark.parametrize("strategy", ["basic", "vm_workload_consolidation", NODE])
def test_a_consolidations_figures_agree_and_its_hosts_are_listed_and_marked(strategy):
    cloud = Cloud(*"ABC", "idle", "out").host("off", status="disabled").host("dead", state="down")
    for host in ("B", "C", "out", "off", "dead"):
        cloud.guest(f"on-{host}", host, 1)
    cloud = cloud.guest("fixed", "A", 1, locked=True).snapshot()
    plan = make_plan(cloud, strategy, {"keep_failover": False}, scope=Scope(exclude_hosts=("out",)))
    page, freed = read(cloud, plan), ["B", "C"] if strategy == NODE else ["B", "C", "idle"]
    assert page.headline.startswith(f"2 moves free {len(freed)} of 4 hosts.")
    assert f"Hosts freed {len(freed)} of 4 in service" in page.text
    assert ("2 emptied, 1 already empty" in page.text) == (strategy != NODE)
    assert page.row("nova")[3] == str(len(freed))
    assert [title.split(":")[0] for look, title in page.marks if look == "freed"] == freed
    assert page.row("B") == [
        "B",
        "emptied in 1 move",
        "enabled" if strategy == NODE else "disabled",
    ]


def test_a_host_that_has_gained_a_guest_since_is_not_marked_as_freed():
    cloud = Cloud("A", "B").guest("a", "A", 1, locked=True).guest("b", "B", 1)
    plan = make_plan(cloud.snapshot(), "basic", {"keep_failover": False})
    page = read(cloud.guest("late", "B", 1).snapshot(), plan)
    assert "Hosts freed 0" in page.text and page.tone == "caution"


@pytest.mark.parametrize(
    ("scope", "text"),
    [
        (None, "the whole cloud."),
        (Scope(zones=("east",), aggregates=("fast", 7)), "zone east and aggregates fast, 7."),
        (Scope(zones=("*",), exclude_hosts=("A", "B")), "every zone; without hosts A, B."),
        (
            Scope(exclude_projects=("p",), exclude_metadata=(("keep", "yes"),)),
            "the whole cloud; without project p; without guests with the metadata keep=yes.",
        ),
    ],
)
def test_a_scope_in_words(scope, text):
    assert scope_text(scope) == text


def test_the_scope_comes_before_the_figures():
    cloud = hot_cloud().snapshot()
    text = read(cloud, make_plan(cloud, scope=Scope(zones=("east",)))).text
    assert text.index("Scope: zone east.") < text.index("Busiest host")


@pytest.mark.parametrize("stored", [lambda plan: plan, as_released, lambda plan: None])
@pytest.mark.parametrize(
    ("host", "guest", "brief", "named"),
    [
        ({"state": "down"}, {}, "1 host is down with guests", "B (1 guest)"),
        ({}, {"gib": 63, "used_gib": 62}, "1 host is over 90% RAM", "B (96.9%)"),
    ],
)
def test_no_all_clear_beside_a_fault(stored, host, guest, brief, named):
    cloud = Cloud("A").host("B", **host).guest("a", "A", 1).guest("b", "B", 1, **guest).snapshot()
    page = read(cloud, stored(make_plan(cloud)), thresholds={"instance_cpu_usage": 25})
    assert page.tone == "caution" and brief in page.headline
    assert f"{brief}: {named}." in page.text and "Nothing to do" not in page.text


def test_an_alert_of_the_plan_counts_too():
    cloud = Cloud("A").host("B", status="disabled").guest("a", "A", 1).guest("b", "B", 15)
    page = read(cloud.snapshot(), make_plan(cloud.snapshot()))
    assert page.tone == "caution" and "1 host is overloaded: B." in page.text


def test_an_empty_host_that_is_down_is_no_fault():
    cloud = Cloud("A").host("B", state="down").guest("a", "A", 1).snapshot()
    assert read(cloud, make_plan(cloud)).tone == "good"
