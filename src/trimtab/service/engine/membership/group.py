"""Who else is in tooz's group."""

import hashlib
import logging
import os
import threading
from contextlib import suppress
from pathlib import Path

from tooz import coordination

from trimtab.config.settings import Settings
from trimtab.service.store.database import Store

LOG = logging.getLogger(__name__)


class Group:
    """This engine's membership of the tooz group.

    Has a thread of its own, so that a backend which hangs stops no audit and no plan.
    """

    def __init__(self, settings: Settings, store: Store, me: str) -> None:
        options, database = settings.coordination, store.engine.url
        self._url = str(options.backend_url or f"file://{_lock_folder(store)}")
        self._timeout, self._me = options.takeover_after, me.encode()
        # Services with databases of their own may share a backend.
        digest = hashlib.sha256(str(database.database).encode()).hexdigest()
        self._name = f"trimtab-{digest[:12]}".encode()
        self._members: frozenset[str] | None = None
        self._leaving, self._has_failed = threading.Event(), False
        self._thread = threading.Thread(target=self._attend, name="tooz", daemon=True)
        self._thread.start()

    def members(self) -> frozenset[str] | None:
        """None while the backend does not answer."""
        return self._members

    def leave(self) -> None:
        self._leaving.set()
        self._thread.join(3)

    def _attend(self) -> None:
        while not self._leaving.is_set():
            try:
                self._attend_until_leaving()
            except Exception as error:  # Drivers raise their own, which may quote a password.
                if not self._has_failed:
                    LOG.warning(
                        "[coordination] backend_url cannot be used (%s), so the database alone "
                        "says which instances live",
                        type(error).__name__,
                    )
                self._members, self._has_failed = None, True
                self._leaving.wait(self._timeout / 3)

    def _attend_until_leaving(self) -> None:
        driver = coordination.get_coordinator(self._url, self._me, timeout=str(self._timeout))
        driver.start()
        try:
            with suppress(coordination.GroupAlreadyExist):
                driver.create_group(self._name).get(self._timeout)
            while True:
                driver.heartbeat()
                members = driver.get_members(self._name).get(self._timeout)
                if self._me not in members:  # At first, and after a freeze.
                    with suppress(coordination.MemberAlreadyExist):
                        driver.join_group(self._name).get(self._timeout)
                    LOG.info("Joined the coordination group, which had %d others", len(members))
                self._members = frozenset(each.decode() for each in {*members, self._me})
                self._has_failed = False
                if self._leaving.wait(min(2, self._timeout / 4)):
                    return
        finally:
            driver.stop()


def _lock_folder(store: Store) -> Path:
    if store.engine.url.get_backend_name() == "sqlite":
        return Path(f"{store.engine.url.database}.locks").absolute()
    state = os.environ.get("STATE_DIRECTORY")  # systemd's
    home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return (Path(state) if state else Path(home) / "trimtab") / "locks"
