"""Which engines live, and whose work is whose.

A wrong guess costs only effort: the database lets one engine at a time own a record.
"""

import hashlib
from collections.abc import Callable, Collection
from datetime import datetime, timedelta

from trimtab.service.engine.context import EngineContext
from trimtab.service.store.tables import Member

Members = Callable[[], Collection[str] | None]
"""Those in tooz's group, or None if that is not known."""

_BENEFIT_OF_DOUBT = 4  # One that tooz still hears may be silent this many times as long.


class EngineRegistry:
    """The record of which engines are alive, and which one takes each piece of work."""

    def __init__(self, context: EngineContext, members: Members) -> None:
        self._context, self._members = context, members
        self._timeout = timedelta(seconds=context.settings.coordination.takeover_after)
        self._signed_at: datetime | None = None
        self._living: set[str] = set()
        self._working = [context.me]  # Oldest first.

    def heartbeat(self) -> None:
        """Say that this engine lives, and see who else does."""
        context, now, group = self._context, self._context.now(), self._members()
        if not self._signed_at or abs(now - self._signed_at) >= self._timeout / 6:
            if not context.store.swap(Member, Member.uuid == context.me, last_seen_up=now):
                context.store.add(Member(uuid=context.me, host=context.host, last_seen_up=now))
            self._signed_at = now
        recent = Member.last_seen_up > now - _BENEFIT_OF_DOUBT * self._timeout
        rows = context.store.find(Member, recent)
        prompt = [row.uuid for row in rows if row.last_seen_up > now - self._timeout]
        self._living = {*prompt, *(row.uuid for row in rows if row.uuid in (group or ()))}
        self._working = [each for each in prompt if group is None or each in group] or [context.me]

    def is_anothers(self, owner: str | None) -> bool:
        return owner != self._context.me and owner in self._living

    def falls_to_me(self, uuid: str, due: datetime) -> bool:
        """Work that its engine leaves lying, because it is busy, is anyone's."""
        chosen = max(self._working, key=lambda who: hashlib.sha256((who + uuid).encode()).digest())
        return chosen == self._context.me or self._context.now() - due > self._timeout

    @property
    def is_leader(self) -> bool:
        """One engine keeps the data model and purges."""
        return self._working[0] == self._context.me
