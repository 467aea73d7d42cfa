"""`maintain` on a fake cloud. `Night` fails any test in which a hook meets a running guest."""

import math

import pytest
from msgspec.structs import replace

from tests.support.applying import Crash
from tests.support.clouds import Cloud
from tests.support.maintaining import Night, Script
from tests.support.power import IS_OFF
from trimtab.errors import InputError
from trimtab.model.power import FREED
from trimtab.model.snapshot import Instance
from trimtab.rolling.run import WAIT


def three():
    return Cloud(*"ABCD").guest("a", "A").guest("b", "B").guest("c", "C", state="stopped")


def with_a_pair(**fields):
    cloud = Cloud(*"ABC").guest("one", "A", **fields).guest("two", "A").guest("free", "A")
    return cloud.group("affinity", "one", "two")


def at_step(night, what, deed):
    """Do something once, at the first such step."""

    def step(name):
        if name == what:
            del night.step
            deed()

    night.step = step


def crash():
    raise Crash


def test_each_host_is_patched_once_and_the_next_run_starts_anew():
    night = Night(three())
    report = night.run(size=2, check="check", parameters={"disabled_reason": "CHG-1"})
    assert (report.succeeded, sorted(night.hooked), night.disabled()) == (True, [*"ABCD"], {})
    assert ("set_service", "A", False, "CHG-1") in night.requests
    assert night.run().succeeded
    assert len(night.hooked) == 8


@pytest.mark.parametrize("reason", ["bad DIMM", None, "watcher_maintaining", "watcher_disabled"])
def test_a_host_that_was_disabled_is_patched_and_keeps_its_reason(reason):
    night = Night(three().host("E", status="disabled", disabled_reason=reason).guest("e", "E"))
    during = []
    night.script = lambda _: during.append(night.disabled()["E"]) or Script()
    report = night.run("E")
    assert (report.patched, night.disabled()) == (["E"], {"E": reason})
    assert "E stays disabled" in report.notes[0]
    assert during != ["watcher_disabled"], "with that reason, it may be switched off"


def test_a_reason_that_someone_sets_meanwhile_is_respected():
    night = Night(three())
    at_step(night, "started", lambda: night.fake.set_service("A", False, "bad DIMM"))
    assert night.run("A").succeeded
    assert night.disabled() == {"A": "bad DIMM"}


def test_a_host_that_someone_marks_as_freed_gets_no_hook_with_that_reason():
    night, during = Night(three()), []
    at_step(night, "migrate", lambda: night.fake.set_service("A", False, FREED))
    night.script = lambda _: during.append(night.disabled()["A"]) or Script()
    assert night.run("A").succeeded
    assert (during, night.disabled()) == (["watcher_maintaining"], {"A": FREED})


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"state": "down"}, "E is down"),
        ({"status": "disabled", "disabled_reason": "AUTO: libvirt"}, "may enable it"),
        (IS_OFF, "Wake it first"),
        (IS_OFF | {"state": "up"}, "Wake it first"),
        ({"allocated": {"MEMORY_MB": 512}}, "Placement holds 512 MB"),
    ],
)
def test_a_host_that_may_not_be_empty_is_left_for_a_person(fields, cause):
    night = Night(three().host("E", **fields))
    report = night.run("AE")
    assert (report.succeeded, night.hooked, list(report.not_patched)) == (False, ["A"], ["E"])
    assert cause in report.unresolved[0].reason


def test_a_guest_that_an_administrator_brings_after_the_hook_began_is_named():
    night = Night(three())
    night.inspect = lambda: None
    at_step(night, "started", lambda: night.state.add(Instance("forced", "D", "flavor-a")))
    assert "Someone brought forced to D" in night.run("D").notes[0]


def test_a_leak_can_be_allowed():
    night = Night(three().host("E", allocated={"MEMORY_MB": 512}))
    assert night.run("E", allow_leaks=True).succeeded


@pytest.mark.parametrize("delay", [0, 5, 25, 70])
def test_a_boot_that_was_scheduled_before_the_host_was_disabled_is_moved_too(delay):
    night = Night(three())
    late = Instance("late", "D", "flavor-a")

    def boot():
        night.state.claim(late, "D")
        night.after(delay, lambda: night.state.add(late))

    at_step(night, "set_service answered", lambda: night.after(5, boot))
    assert night.run("D").succeeded
    assert night.fake.guest("late").host != "D"


def test_a_guest_that_never_moves_is_tried_three_times_and_its_host_is_enabled_again():
    night = Night(three().guest("stuck", "A", metadata={"lab:fail": "rollback"}))
    report = night.run("AB")
    assert (report.patched, report.stopped_because, night.disabled()) == (["B"], None, {})
    assert "after 3 tries, A has stuck" in report.not_patched["A"]
    assert [request[:2] for request in night.requests].count(("migrate", "stuck")) == 3


def test_a_move_that_leaves_a_guest_in_error_stops_the_run():
    night = Night(Cloud(*"ABC").guest("a", "A", metadata={"lab:fail": "error"}))
    report = night.run("A")
    assert "ERROR" in report.stopped_because
    assert (night.hooked, night.disabled()) == ([], {})


@pytest.mark.parametrize("fault", ["hook", "check", "return"])
def test_a_fault_stops_the_run_and_the_same_command_carries_on(fault):
    night = Night(three())
    scripts = {"hook": Script(succeeds=False), "return": Script(reboot_takes=math.inf)}
    night.script = lambda host: scripts.get(fault, Script()) if host == "A" else Script()
    night.check_fails = {"A"} if fault == "check" else set()
    report = night.run("ABD", check="check")
    assert (report.patched, report.left_disabled) == (["D"], ["A"])
    assert fault in report.stopped_because
    assert list(night.disabled()) == ["A"]
    night.script, night.check_fails = lambda _: Script(), set()
    night.power_on("A")
    assert night.run("ABD", check="check").succeeded
    assert night.hooked == [*("DAAB" if fault == "hook" else "DAB")]
    assert night.disabled() == {}


def test_a_patched_host_that_dies_later_stops_the_run():
    night = Night(three())
    night.script = lambda host: (host == "A" and night.fake.set_up("D", False)) or Script()
    report = night.run("ABD")
    assert "D as down after the hook" in report.stopped_because
    assert night.hooked == ["D", "A"]


def test_a_host_whose_hook_failed_is_never_enabled_without_one():
    night = Night(three())
    night.script = lambda _: Script(succeeds=False)
    night.run("A")
    night.state.add(Instance("forced", "A", "flavor-a", locked=True))
    assert "must run again on A" in night.run("AB").stopped_because
    night.script = lambda _: Script()
    assert night.run("B").left_disabled == list(night.disabled()) == ["A"]


@pytest.mark.parametrize(
    ("changes", "again"),
    [({}, ""), ({"hook": "other"}, "D"), ({"earlier": "start_over"}, "D")],
)
def test_what_is_patched_counts_only_for_the_same_hook(changes, again):
    night = Night(three())
    night.check_fails = {"A"}
    night.run("AD", check="check")
    night.check_fails = set()
    assert night.run("AD", check="check", **changes).succeeded
    assert night.hooked[2:] == (["A", again] if again else [])
    assert night.disabled() == {}


@pytest.mark.parametrize("changes", [{}, {"hook": "other"}, {"earlier": "start_over"}])
def test_a_host_that_failed_its_check_is_not_enabled_without_one(changes):
    night = Night(three())
    night.check_fails = {"A"}
    night.run("AD", check="check")
    with pytest.raises(InputError, match=r"has not passed on A,.*--exclude host=A"):
        night.run("AD", **changes)
    assert list(night.disabled()) == ["A"]
    assert night.run("D", **changes).succeeded
    night.fake.set_service("A", True)
    assert night.run("AD", **changes).succeeded, "a person has put it in service"


@pytest.mark.parametrize("by_hand", [False, True])
def test_leaving_out_a_broken_host_is_no_success_while_its_guests_are_off(by_hand):
    night = Night(with_a_pair())
    night.check_fails = {"A"}
    night.run(stops_guests=True, check="check")
    report = night.run("BC", check="check")
    assert (report.succeeded, set(report.left_stopped)) == (False, {"one", "two"})
    if by_hand:
        night.fake.start("one")
        night.fake.delete("two")
        night.clock.sleep(60)
        assert night.run("BC", check="check").succeeded
    night.check_fails = set()
    assert night.run(stops_guests=True, check="check").succeeded
    assert sorted(night.hooked) == [*"ABC"]


def test_leaving_out_a_blocked_host_keeps_the_others_patched_until_it_is_too():
    night = Night(three().guest("held", "A", locked=True))
    night.run("ABD")
    report = night.run("BD")
    assert report.succeeded and "has not finished A" in report.notes[-1]
    assert night.run("C").succeeded and night.run("C").succeeded  # No part of that run.
    assert night.run("ABD", parameters={"move_locked": True}).succeeded
    assert sorted(night.hooked) == [*"ABCCD"]
    assert (night.load().hosts, night.load().begun) == ({}, [])


def finished_by_its_broken_host_alone():
    night = Night(three().guest("held", "A", locked=True))
    night.run("ABD")
    assert night.run("A", parameters={"move_locked": True}).succeeded
    night.hooked.clear()
    return night


def test_the_first_command_repeats_no_host_that_was_patched_alone():
    night = finished_by_its_broken_host_alone()
    night.requests.clear()
    assert night.run("ABD").succeeded and (night.hooked, night.requests) == ([], [])
    assert (night.load().hosts, night.load().begun) == ({}, [])


def test_the_command_for_the_one_host_starts_anew_and_keeps_the_others_patched():
    night = finished_by_its_broken_host_alone()
    assert night.run("A").succeeded and night.run("ABD").succeeded
    assert night.hooked == ["A"]


@pytest.mark.parametrize(
    ("days", "changes"), [(4, {}), (0, {"earlier": "start_over"}), (0, {"hook": "other"})]
)
def test_a_run_that_was_finished_in_parts_does_not_hold_up_the_next(days, changes):
    night = finished_by_its_broken_host_alone()
    night.clock.sleep(days * 86400)
    assert night.run("AD", parameters={"move_locked": True}, **changes).succeeded
    assert sorted(night.hooked) == ["A", "D"]
    night.clock.sleep((4 - days) * 86400)
    assert night.run("B", parameters={"move_locked": True}).notes == []
    assert night.hooked[2:] == ["B"] and (night.load().hosts, night.load().begun) == ({}, [])


def test_an_old_record_is_not_taken_for_this_nights_work():
    night = Night(three().guest("held", "A", locked=True))
    night.run("AD")
    night.clock.sleep(4 * 86400)
    with pytest.raises(InputError, match="--resume to carry on, or --start-over"):
        night.run("AD")
    assert night.run("AD", earlier="resume").patched == night.hooked == ["D"]


def test_a_host_that_is_patched_tonight_does_not_make_an_old_record_new():
    night = Night(three().guest("held", "A", locked=True))
    night.run("AD")
    night.clock.sleep(4 * 86400)
    assert night.run("AB").patched == ["B"]
    with pytest.raises(InputError, match=r"on 1 host \(D\). Give --resume"):
        night.run("BD")


def test_the_report_names_the_hosts_on_which_only_an_earlier_run_ran_the_hook():
    night = Night(three().guest("held", "A", locked=True))
    assert night.run("AD").notes == []
    earlier, left = night.run("BD").notes
    assert earlier == "The hook ran on D in an earlier run, not in this one."
    assert left.startswith("An earlier run has not finished A.")


def test_a_dead_host_is_skipped_without_a_wait():
    night = Night(three().guest("stuck", "D", task_state="rebooting"))
    night.fake.set_up("D", False)
    assert night.run("D").unresolved[0].reason == "D is down."
    assert night.clock.seconds() < WAIT


@pytest.mark.parametrize(
    ("fields", "parameter"),
    [({"locked": True}, "move_locked"), ({"metadata": {"optimize": "false"}}, "move_opted_out")],
)
def test_a_tenants_veto_blocks_until_the_operator_overrides_it(fields, parameter):
    night = Night(three().guest("held", "A", **fields))
    report = night.run("A", stops_guests=True)
    assert (report.not_patched, night.requests) == ({"A": "it is blocked"}, [])
    assert f"{parameter}=true" in report.unresolved[0].reason
    before = night.fake.guest("held")
    assert night.run("A", parameters={parameter: True}).succeeded
    assert replace(night.fake.guest("held"), host="A") == before


def test_guests_that_nova_cannot_move_are_skipped_or_stopped_and_started():
    night = Night(with_a_pair())
    report = night.run()
    assert (report.patched, report.succeeded) == (["B", "C"], False)
    assert "--on-blocked stop" in report.unresolved[0].next_step
    during = []
    night.script = lambda _: during.append(night.fake.guest("one")) or Script()
    assert night.run(stops_guests=True).succeeded
    assert (during[0].state, during[0].locked) == ("stopped", True)
    assert night.stopped_by_trimtab == {"one", "two"}
    assert {(g.state, g.locked) for g in night.state.guests.values()} == {("active", False)}


def test_a_guest_that_its_owner_stopped_is_not_started():
    night = Night(with_a_pair(state="stopped"))
    assert night.run("A", stops_guests=True).succeeded
    assert [night.fake.guest(each).state for each in ("one", "two")] == ["stopped", "active"]


def test_after_a_failed_hook_the_stopped_guests_are_named_and_later_started():
    night = Night(with_a_pair())
    night.script = lambda _: Script(succeeds=False)
    report = night.run("A", stops_guests=True)
    assert (set(report.left_stopped), report.left_locked) == ({"one", "two"}, [])
    night.script = lambda _: Script()
    assert night.run("A", stops_guests=True).succeeded
    assert {guest.state for guest in night.state.guests.values()} == {"active"}


@pytest.mark.parametrize("step", ["migrate answered", "stop answered"])
def test_an_interrupt_before_the_hook_puts_the_host_back(step):
    night = Night(with_a_pair())
    at_step(night, step, lambda: night.running.interrupt())
    assert not night.run("A", stops_guests=True).succeeded
    assert (night.hooked, night.disabled()) == ([], {})
    assert {(g.state, g.locked) for g in night.state.guests.values()} == {("active", False)}


def test_an_interrupt_during_the_hook_finishes_that_host_alone():
    night = Night(three())
    at_step(night, "started", lambda: night.running.interrupt())
    assert (night.run().patched, night.disabled()) == (["D"], {})


@pytest.mark.parametrize("survives", [True, False])
def test_a_hook_is_repeated_after_a_kill_only_if_its_result_is_lost(survives):
    night = Night(three())
    at_step(night, "started", crash)
    with pytest.raises(Crash):
        night.run("A")
    if not survives:
        night.cut_power()
    assert night.run("A").succeeded
    assert len(night.hooked) == (1 if survives else 2)
