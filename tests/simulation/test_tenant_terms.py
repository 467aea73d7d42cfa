"""Seeded crashes, lost replies, stale reads and meddling, while tenants have terms."""

from collections import Counter
from datetime import timedelta

import pytest
from msgspec.structs import replace

from tests.simulation.oracle import UNKNOWABLE, Violation
from tests.simulation.schedule import Schedule
from trimtab.model.tenants import TenantTerms

ARRIVED = ("completed", "finished", "confirming", "confirmed", "done")


class WithTerms(Schedule):
    """Most guests belong to one project. The fake cloud's own records judge each request."""

    def __init__(self, seed, is_told=True):
        super().__init__(seed)
        rng, guests = self.rng, self.fake_cloud.state.guests
        for ident in list(guests):
            guests[ident] = replace(guests[ident], project_id=rng.choice("pppq"))
        opens = self.fake_cloud.now().replace(second=0) + timedelta(minutes=rng.randint(1, 4))
        self.closed = opens, opens + timedelta(minutes=rng.choice([2, 30]))
        window = "-".join(f"{each:%H:%M}" for each in self.closed)
        limits = {"max_at_once": rng.randint(1, 2), "max_per_day": rng.randint(2, 4)}
        self.promised = TenantTerms("bank", ("p",), no_moves=(window,), margin=30, **limits)
        self.terms, self.is_calm = (self.promised,) if is_told else (), False

    def _watched(self, name, args, call):
        guests = self.fake_cloud.state.guests
        if name == "migrate" and args[0] in guests and guests[args[0]].project_id == "p":
            self._judge(self.fake_cloud.now(), guests)
        return super()._watched(name, args, call)

    def _judge(self, now, guests):
        require, (opens, closes), ours = self.oracle.require, self.closed, self.oracle._ours()
        require(not opens - timedelta(seconds=30) <= now < closes, "closed hours")
        known = [
            each
            for each in self.fake_cloud.migrations.listed.values()
            if each.guest.id in guests and guests[each.guest.id].project_id == "p"
            if each in ours or (now - each.record.created_at).total_seconds() > UNKNOWABLE
        ]
        arrived = sum(each.record.status in ARRIVED for each in known)
        flying = [e for e in known if e.record.in_flight and e.record.status not in ARRIVED]
        at_once = sum(not each.is_ending for each in flying)
        require(at_once < self.promised.max_at_once, "at once")
        require(arrived + at_once < self.promised.max_per_day, "in a day")
        self.seen["last of the day"] += arrived + at_once + 1 == self.promised.max_per_day
        self.seen["side by side"] += bool(at_once)
        self.seen["after the closed hours"] += now >= closes


def test_no_request_breaks_the_terms():
    seen = Counter()
    for seed in range(150):
        try:
            seen += WithTerms(seed).run()
        except Violation as violation:
            raise AssertionError(f"seed {seed}: {violation}") from violation
    cases = ("crash", "lost reply", "last of the day", "side by side", "after the closed hours")
    assert not Counter(cases) - seen, "the schedules no longer reach these cases"


@pytest.mark.parametrize("breach", ["closed hours", "at once", "in a day"])
def test_an_applier_that_knows_of_no_terms_is_caught(breach):
    def is_caught(seed):
        try:
            WithTerms(seed, is_told=False).run()
        except Violation as violation:
            return str(violation).startswith(breach)
        return False

    assert any(map(is_caught, range(250)))
