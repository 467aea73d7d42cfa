"""What a plan says of the guests and hosts that it leaves."""

import msgspec
import pytest

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from tests.support.random_clouds import random_cloud
from tests.support.sandbox import Paused
from trimtab.audit.pipeline import make_plan
from trimtab.maintenance.waves import plan_waves
from trimtab.model.snapshot import Snapshot


def drain(cloud, hosts="A", **given):
    return make_plan(cloud.snapshot(), "host_maintenance", {"maintenance_node": hosts, **given})


def unconfirmed(cloud=None):
    cloud = (cloud or Cloud(*"ABC")).guest("web", "B", gib=40, state="resized")
    return cloud.migration("web", "A", "B", status="finished", migration_type="cold")


STEPS = {
    "affinity": (
        lambda: Cloud(*"AB").guest("g", "A").guest("h", "A").group("affinity", "g", "h"),
        "`openstack server shelve g`",
    ),
    "dead host": (
        lambda: Cloud("B").host("A", state="down").guest("g", "A", locked=True),
        "`trimtab evacuate`",
    ),
    "an id that needs quotes": (
        lambda: Cloud(*"AB").guest("{a}; b", "A", state="suspended"),
        "`openstack server resume '{a}; b'`",
    ),
    "arriving": (lambda: Cloud(*"AB").guest("g", "B").migration("g", "B", "A"), "Wait until"),
    "locked, and no room": (
        lambda: Cloud("A").host("B", gib=1).guest("g", "A", locked=True),
        "unlock g`), and plan again. That alone may not be enough.",
    ),
    "no room": (lambda: Cloud("A").host("B", gib=1).guest("g", "A"), "No next step was found."),
}


@pytest.mark.parametrize(("cloud", "words"), STEPS.values(), ids=STEPS)
def test_a_guest_that_stays_has_a_next_step(cloud, words):
    assert words in drain(cloud()).unresolved[0].next_step


def test_every_locked_guest_of_a_large_drain_is_to_be_unlocked():
    cloud = Cloud().host("B", 512, 2048)
    for number in range(300):
        if number < 30:
            cloud.host(f"h{number}")
        cloud.guest(f"g{number}", f"h{number % 30}", locked=True)
    entries = drain(cloud, [f"h{number}" for number in range(30)]).unresolved
    assert len(entries) == 300
    assert entries[-1].next_step
    for entry in entries:
        advice = entry.next_step or entry.suggestions[0].text
        assert f"unlock {entry.instance}" in advice.lower()


@pytest.mark.parametrize("strategy", ["workload_balance", "host_maintenance", "policy_repair"])
def test_every_entry_has_a_suggestion_or_a_next_step(strategy):
    entries = []
    for seed in range(8):
        snapshot = msgspec.convert(random_cloud(seed, hosts=4, guests=12), Snapshot)
        given = {"maintenance_node": snapshot.hosts[0].name} if "host" in strategy else {}
        entries += make_plan(snapshot, strategy, given).unresolved
    assert entries
    assert all(bool(entry.suggestions) != bool(entry.next_step) for entry in entries)


def test_a_host_that_a_guest_keeps_in_use_gets_the_step_for_that_guest():
    cloud = Cloud(*"AB").guest("web-1", "A", 1, state="suspended").guest("db-1", "B", 1)
    cloud.guest("db-2", "B", 1, state="rescued")
    plan = make_plan(cloud.snapshot(), "basic", {"keep_failover": False})
    steps = {entry.host: entry.next_step for entry in plan.unresolved}
    assert steps["A"].startswith("For web-1: Resume it (`openstack server resume web-1`)")


def test_the_text_gives_ids_and_next_steps(tmp_path):
    cloud = Cloud(*"AB").guest("web", "A", 12, state="rescued", id="1234-abcd")
    file = cloud.write(tmp_path / "cloud.json")
    assert "Id: 1234-abcd\n    Next step: End the rescue" in trimtab("drain", file, "A").out
    assert "[1234-abcd]" in trimtab("plan", file).out


def test_a_drains_headline_tells_blocked_hosts_from_empty_ones():
    cloud = Cloud(*"ABCDE").guest("g", "A").guest("h", "D", locked=True)
    assert drain(cloud, "A,B,C,D").summary == (
        "1 guest cannot leave D. A, B, C will be empty. The others leave in 1 move."
    )


def test_waves_list_only_what_blocks_each_host_by_itself():
    cloud = Cloud(*"ABCD")
    for host in "ABCD":
        cloud.guest(f"locked-{host}", host, locked=True).guest(f"free-{host}", host, gib=20)
    waves = plan_waves(cloud.snapshot(), list("ABCD"))
    assert [(entry.instance, entry.suggestions[0].text) for entry in waves.unresolved] == [
        (f"locked-{host}", f"Unlock locked-{host}.") for host in "ABCD"
    ]


@pytest.mark.parametrize("host", "AB")
@pytest.mark.parametrize("stop", [False, True])
def test_a_cold_move_that_is_not_confirmed_blocks_both_its_hosts(host, stop):
    plan = drain(unconfirmed(), host, disable_live_migration=stop, disable_cold_migration=stop)
    (entry,) = plan.unresolved
    assert "being migrated" not in entry.reason
    assert "`openstack server resize confirm web`" in entry.next_step
    if host == "A":
        assert entry.reason == (
            "web has moved to B, but holds room on A until someone confirms the move."
        )


def test_the_source_of_a_cold_move_is_free_once_the_move_is_confirmed(monkeypatch):
    ident = "4678f48e-9e6e-53d3-9c13-dbd66056a5d1"
    with Paused(Cloud(*"ABC").guest("web", "A", 1, id=ident).snapshot()) as sandbox:
        only_cloud(monkeypatch, sandbox.variables)
        sandbox.do(ident, "migrate", {"host": "B"})
        (entry,) = trimtab("drain", "A", "--format", "json").json()["unresolved"]
        assert entry["reason"].endswith("holds room on A until someone confirms the move.")
        sandbox.do(ident, "confirmResize")
        assert trimtab("drain", "A", "--format", "json").json()["unresolved"] == []


def test_waiting_is_not_advised_for_room_that_an_unconfirmed_move_holds():
    (entry,) = drain(unconfirmed().guest("g", "C", gib=40), "C").unresolved
    assert "Waiting would help" not in entry.reason
    assert "A holds room for web until someone confirms the move" in entry.reason


def hot(*cores):
    cloud = Cloud(*"AB").guest("fixed", "A", cores[0], state="rescued")
    return cloud.guest("g", "A", cores[1], locked=True)


def balance(cloud):
    return make_plan(cloud.snapshot(), parameters={"threshold": 50})


def test_a_higher_threshold_is_not_the_first_advice():
    plan = balance(hot(7, 4))
    assert plan.summary.endswith("What would help A: Unlock g.")
    assert "threshold=" not in plan.summary + plan.unresolved[0].reason


def test_a_change_that_only_lowers_the_load_comes_before_the_threshold_alone():
    assert [each.text for each in balance(hot(9, 4)).unresolved[0].suggestions] == [
        "Unlock g, and plan with -p threshold=57.",
        "Plan with -p threshold=82.",
    ]


def test_other_threshold_is_offered_where_it_is_what_blocks():
    cloud = Cloud(*"AB").guest("g", "A", 6).guest("h", "A", 6)
    cloud.guest("full", "B", gib=58, used_gib=58, state="rescued")
    assert balance(cloud).unresolved[0].suggestions[0].text == "Plan with -p other_threshold=95."


def test_a_consolidation_lists_and_marks_the_hosts_that_it_frees(tmp_path):
    file = Cloud(*"ABC").guest("g", "A", 1, gib=8).guest("h", "B", 1).write(tmp_path / "cloud.json")
    text = trimtab("plan", file, "-s", "basic", "-p", "keep_failover=false").out
    assert "Hosts freed (2)\n  - B\n  - C (already empty)" in text
    assert [line.split()[0] for line in text.splitlines() if line.endswith(" freed")] == ["B"]
