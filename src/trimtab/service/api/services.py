"""The engines, as Watcher's two services, and the switch that pauses their automation."""

from datetime import timedelta

from trimtab.service.api.bodies import Body, Line
from trimtab.service.api.listing import lists, one_of, page_of
from trimtab.service.api.routes import Call, Fields, Routes, times, timestamp
from trimtab.service.store.changes import automation
from trimtab.service.store.columns import now
from trimtab.service.store.down_hosts import too_many_down
from trimtab.service.store.history import Verb, record_event
from trimtab.service.store.tables import Member, Switch

routes = Routes()
SILENT_AFTER = timedelta(seconds=90)
_NAMES = ("watcher-decision-engine", "watcher-applier")
_BRIEF = ("id", "name", "host", "status")


class Automation(Body, kw_only=True):
    """The body of a request that pauses or resumes automation."""

    paused: bool
    reason: Line | None = None


@lists(routes, "services", "service", _BRIEF)
def _page(call: Call) -> list[Fields]:
    return page_of(call, _services(call), (*_BRIEF, "last_seen_up", *times(None)))


@routes("GET", "/v1/services/{identity}", "service:get")
def show_service(call: Call, identity: str) -> Fields:
    """Show a service."""
    active_first = sorted(_services(call), key=lambda each: each["status"] != "ACTIVE")
    return one_of(active_first, "Service", identity)


@routes("GET", "/v1/automation", "automation:get")
def show_automation(call: Call) -> Fields:
    """Say whether automation is paused."""
    with call.store.reading() as session:
        return _switch_fields(automation(session), too_many_down(session))


@routes("PUT", "/v1/automation", "automation:update", body=Automation)
def set_automation(call: Call) -> Fields:
    """Pause or resume all automation, on every instance."""
    with call.store.writing() as session:
        switch = automation(session)
        if (switch.paused, switch.reason) != (call.body.paused, call.body.reason):
            verb: Verb = "paused" if call.body.paused else "resumed"
            record_event(session, call.actor, verb, None, call.body.reason)
        switch.paused, switch.reason = call.body.paused, call.body.reason
        outage = too_many_down(session)
    return _switch_fields(switch, outage)


def _switch_fields(switch: Switch, outage: str | None) -> Fields:
    changed = timestamp(switch.updated_at)
    fields = {"paused": switch.paused, "reason": switch.reason, "updated_at": changed}
    return fields | ({"outage": outage} if outage else {})


def _services(call: Call) -> list[Fields]:
    lives: dict[str, list[Member]] = {}
    for member in call.store.find(Member):
        lives.setdefault(member.host, []).append(member)
    found = []
    for host, members in lives.items():
        last = max(members, key=lambda member: member.last_seen_up)
        status = "ACTIVE" if now() - last.last_seen_up < SILENT_AFTER else "FAILED"
        for number, name in enumerate(_NAMES, 2 * members[0].id - 1):
            fields = {"id": number, "name": name, "host": host, "status": status, **times(last)}
            fields["last_seen_up"] = timestamp(last.last_seen_up)
            found.append(fields | {"links": call.links(f"services/{number}")})
    return found
