"""Compare a reading of the cloud with a plan's aim."""

import shlex
from collections.abc import Iterator

from msgspec import Struct, field

from trimtab.applier.outcomes import Outcome
from trimtab.applier.verification.aim import Aim
from trimtab.applier.verification.evacuated import evacuation_faults, evacuation_notes
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Alert, Plan, Unresolved
from trimtab.model.power import is_switched_off
from trimtab.model.snapshot import Instance
from trimtab.text import counted, listed

_MOST_NAMED = 200  # Guests of one host, in a sentence.


class DisabledHost(Struct, frozen=True):
    """A host that a run leaves disabled, with the command that enables it."""

    host: str
    reason: str | None
    is_down: bool | None  # None if the cloud was not read.
    enable_command: str | None  # None if the host is not this plan's to enable.

    def __str__(self) -> str:
        facts = [self.reason] if self.reason else []
        if self.is_down is None:
            facts.append("not read again")
        elif self.is_down:
            facts.append("down, so wait until it is up" if self.enable_command else "down")
        if not self.enable_command:
            facts.append(f"this {'run' if self.is_down is None else 'plan'} did not disable it")
        return f"{self.host} ({'; '.join(facts)})" if facts else self.host


class Review(Struct):
    """What was found in the cloud at the end of a run. With any fault, the run has failed."""

    faults: list[str] = field(default_factory=list)
    guests_left: dict[str, list[str]] = field(default_factory=dict)  # Their ids, by host.
    empty_hosts: list[str] = field(default_factory=list)
    enabled_again: list[str] = field(default_factory=list)
    disabled_hosts: list[DisabledHost] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    unresolved: list[Unresolved] = field(default_factory=list)  # The plan's, as are the alerts.
    alerts: list[Alert] = field(default_factory=list)
    repaired: list[str] = field(default_factory=list)  # Ids of unresolved guests that are well.

    def add_leftovers(self, plan: Plan, aim: Aim) -> None:
        """Repeat what the plan leaves wrong, unless the cloud has shown that it is over."""
        over = {*self.empty_hosts, *self.repaired}
        self.unresolved = [e for e in plan.unresolved if over.isdisjoint((e.host, e.instance))]
        self.alerts = [alert for alert in plan.alerts if alert.host not in over]
        if aim.is_blocked:
            self.faults.append("The plan is blocked. Its unresolved problems remain.")

    def remarks(self) -> list[str]:
        """All but the faults, as sentences."""
        lines = []
        if hosts := self.enabled_again:
            lines.append(f"These hosts are not empty, and were enabled again: {', '.join(hosts)}.")
        if disabled := self.disabled_hosts:
            lines.append(f"These hosts stay disabled: {', '.join(map(str, disabled))}.")
        if own := [each for each in disabled if each.enable_command]:
            command = own[0].enable_command if len(own) == 1 else _enable_command("HOST")
            which = "a host" if own == disabled else ", ".join(each.host for each in own)
            lines.append(f"To enable {which}, run `{command}`.")
        return lines + self.notes


def review_of(aim: Aim, manager: FilterManager) -> Review:
    """Compare the cloud with the aim.

    The manager's cluster must have the aim's hosts and guests, and the migrations in flight.
    """
    cluster, review = manager.cluster, Review()
    for name in aim.to_empty:
        if host := cluster.host_named.get(name):
            _review_emptied(aim, cluster, host, review)
        else:
            review.faults.append(f"Nova does not show {name}, so it is not known to be empty.")
    review.faults += [*_out_of_service(aim, cluster), *_misplaced(aim, manager)]
    review.faults += _wrongly_powered(aim, cluster)
    _review_unrepaired(aim, manager, review)
    review.faults += evacuation_faults(aim, cluster)
    review.notes += evacuation_notes(aim, cluster)
    for name in sorted(aim.listed_hosts):
        if (host := cluster.host_named.get(name)) and host.record.status == "disabled":
            reason, is_down = host.record.disabled_reason, host.record.state == "down"
            command = _enable_command(name) if aim.may_enable(host.record) else None
            review.disabled_hosts.append(DisabledHost(name, reason, is_down, command))
    return review


def unread(aim: Aim, outcomes: dict[str, Outcome], why: str) -> Review:
    """The review when the cloud could not be read. The outcomes say what may be disabled."""
    review = Review()
    if aim.to_empty:
        review.faults.append(
            f"It is not known whether guests are left on {listed(aim.to_empty)}: {why}."
        )
    elif aim.hosts or aim.guests:
        review.faults.append(f"It is not known whether the plan reached its aim: {why}.")
    for ident, change in aim.maybe_disabled(outcomes).items():
        host = DisabledHost(change.host, change.disabled_reason, None, _enable_command(change.host))
        if outcomes[ident].status == "already":  # Perhaps by someone else, for another reason.
            host = DisabledHost(change.host, None, None, None)
        review.disabled_hosts.append(host)
    return review


def _review_emptied(aim: Aim, cluster: Cluster, host: HostState, review: Review) -> None:
    left, on_purpose = [], []
    for guest in (cluster.instances[ident] for ident in sorted(host.guests)):
        is_at_rest = guest.state == "stopped" and not guest.task_state
        is_sent_here = aim.keeps_arrivals and aim.destinations.get(guest.id) == host.name
        if is_sent_here or (aim.leaves_stopped and is_at_rest):
            on_purpose.append(guest)
        else:
            left.append(guest)
    if left:
        review.guests_left[host.name] = [guest.id for guest in left]
        names = listed((_described(cluster, guest) for guest in left), _MOST_NAMED)
        review.faults.append(f"{host.name} still has {counted(len(left), 'guest')}: {names}.")
    elif aim.stays_disabled and host.record.status == "enabled":
        review.faults.append(f"{host.name} is enabled, so Nova may put a new guest on it.")
    elif not on_purpose:
        review.empty_hosts.append(host.name)
    if on_purpose:
        count, names = counted(len(on_purpose), "guest"), listed(g.label for g in on_purpose)
        review.notes.append(f"The plan's parameters leave {count} on {host.name}: {names}.")


def _review_unrepaired(aim: Aim, manager: FilterManager, review: Review) -> None:
    cluster, wrong = manager.cluster, []
    for ident in aim.unrepaired:
        guest = cluster.instances.get(ident)
        # On a host that was not read, Nova's scheduler has placed it since.
        if guest and guest.host in aim.hosts and manager.violations(guest):
            wrong.append(f"{_described(cluster, guest)} on {guest.host}")
        else:
            review.repaired.append(ident)
    if wrong:
        verb = "breaks" if len(wrong) == 1 else "break"
        names = listed(wrong, _MOST_NAMED)
        review.faults.append(f"{counted(len(wrong), 'guest')} still {verb} a rule: {names}.")


def _described(cluster: Cluster, guest: Instance) -> str:
    facts = [guest.id] if guest.label != guest.id else []
    if guest.locked:
        facts.append("locked")
    if guest.id in cluster.in_flight:
        facts.append("its migration is not over")
    elif guest.state != "active":
        facts.append(guest.state)
    return f"{guest.label} ({', '.join(facts)})" if facts else guest.label


def _out_of_service(aim: Aim, cluster: Cluster) -> Iterator[str]:
    for name in dict.fromkeys([*aim.to_enable, *aim.to_release, *aim.must_be_up]):
        host, is_needed = cluster.host_named.get(name), name in aim.to_enable
        if host is None:
            if is_needed or name in aim.must_be_up:
                yield f"{name} is not back in service: Nova does not show it."
        elif not (record := host.record).in_service:
            is_ours = (record.disabled_reason or None) == aim.to_release.get(name)
            is_ours = is_ours and name in aim.to_release and record.status == "disabled"
            if is_needed or is_ours or (name in aim.must_be_up and record.state == "down"):
                state = "down" if record.state == "down" else "disabled"
                yield f"{name} is not back in service: it is {state}."


def _wrongly_powered(aim: Aim, cluster: Cluster) -> Iterator[str]:
    for name, state in aim.powered.items():
        record = host.record if (host := cluster.host_named.get(name)) else None
        is_off = record and record.state == "down" and is_switched_off(record)
        if state == "off" and not is_off:
            yield f"{name} is not switched off."
        elif state == "on" and name not in aim.to_enable and not (record and record.state == "up"):
            yield f"{name} has not woken."


def _misplaced(aim: Aim, manager: FilterManager) -> Iterator[str]:
    cluster = manager.cluster
    for ident in aim.destinations if aim.must_arrive else aim.to_repair:
        if not (guest := cluster.instances.get(ident)):  # It was deleted.
            continue
        host, planned = cluster.host_of(guest).name, aim.destinations[ident]
        if host != planned and (aim.must_arrive or host == aim.to_repair[ident]):
            yield f"{_described(cluster, guest)} is on {host}, not on {planned}."
        elif ident in aim.to_repair and host in aim.hosts and (found := manager.violations(guest)):
            yield f"{_described(cluster, guest)} breaks a rule on {host}: {found[0]}."


def _enable_command(host: str) -> str:
    return f"openstack compute service set --enable {shlex.quote(host)} nova-compute"
