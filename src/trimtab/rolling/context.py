"""What the operator asked for, and the objects that all parts of a maintenance share."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import dataclass

from trimtab.cloud.protocol import Clock, Cloud
from trimtab.config.settings import Settings
from trimtab.maintenance.batches import BatchRules
from trimtab.rolling.hooks import Hooks
from trimtab.rolling.state import Store
from trimtab.rolling.waiting import Waiter

Tell = Callable[[str | None, str], None]
"""Told of each step, with the host that it concerns, if one."""


@dataclass(frozen=True)
class Order:
    """The hosts and the commands of one maintenance, as the command line gives them."""

    hosts: list[str]
    hook: str
    rules: BatchRules
    check: str | None = None
    settle: float = 90.0  # Seconds after the hook, in which a heartbeat proves nothing.
    return_timeout: float = 1800.0

    @property
    def hook_digest(self) -> str:
        """What is stored in place of the hook, which may hold a password."""
        return hashlib.sha256(os.fsencode(self.hook)).hexdigest()[:16]


class Context:
    """The order, cloud, clock, hooks and stored state of one run."""

    def __init__(
        self,
        order: Order,
        cloud: Cloud,
        clock: Clock,
        settings: Settings,
        hooks: Hooks,
        store: Store,
        tell: Tell,
    ) -> None:
        """Raises InputError if the state cannot be read."""
        self.order, self.cloud, self.clock, self.settings = order, cloud, clock, settings
        self.hooks, self.store, self.tell = hooks, store, tell
        self.state = store.load()
        self.wait = Waiter(clock, settings.applier, lambda message: tell(None, message))
        self.stopping: str | None = None  # Why nothing new is started.
        self.notes: list[str] = []  # For the report.

    def save(self) -> None:
        self.store.save(self.state)

    def note(self, sentence: str) -> None:
        if sentence not in self.notes:
            self.notes.append(sentence)
