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

    def __init__(self, place: EngineContext, members: Members) -> None:
        self._place, self._members = place, members
        self._patience = timedelta(seconds=place.settings.coordination.takeover_after)
        self._signed_at: datetime | None = None
        self._living: set[str] = set()
        self._working = [place.me]  # Oldest first.

    def call(self) -> None:
        """Say that this engine lives, and see who else does."""
        place, now, group = self._place, self._place.now(), self._members()
        if not self._signed_at or abs(now - self._signed_at) >= self._patience / 6:
            if not place.store.swap(Member, Member.uuid == place.me, last_seen_up=now):
                place.store.add(Member(uuid=place.me, host=place.host, last_seen_up=now))
            self._signed_at = now
        recent = Member.last_seen_up > now - _BENEFIT_OF_DOUBT * self._patience
        rows = place.store.find(Member, recent)
        prompt = [row.uuid for row in rows if row.last_seen_up > now - self._patience]
        self._living = {*prompt, *(row.uuid for row in rows if row.uuid in (group or ()))}
        self._working = [each for each in prompt if group is None or each in group] or [place.me]

    def is_anothers(self, owner: str | None) -> bool:
        return owner != self._place.me and owner in self._living

    def falls_to_me(self, uuid: str, due: datetime) -> bool:
        """Work that its engine leaves lying, because it is busy, is anyone's."""
        chosen = max(self._working, key=lambda who: hashlib.sha256((who + uuid).encode()).digest())
        return chosen == self._place.me or self._place.now() - due > self._patience

    @property
    def is_senior(self) -> bool:
        """One engine keeps the data model and purges."""
        return self._working[0] == self._place.me
