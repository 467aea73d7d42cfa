"""What every part of one engine works with."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime

from trimtab.cloud.protocol import Clock
from trimtab.config.settings import Settings
from trimtab.service.engine.cloud_access import CloudAccess
from trimtab.service.store.database import Store
from trimtab.service.store.tables import new_uuid


class Dropped(BaseException):
    """Raised when an engine must give up a piece of work.

    This engine must leave the work at once, as it is. No handler of errors may catch it.
    """


@dataclass(frozen=True)
class EngineContext:
    """The database, settings, cloud and clock that all parts of one engine share."""

    store: Store
    settings: Settings
    open_access: Callable[[], CloudAccess]
    clock: Clock
    now: Callable[[], datetime]
    host: str
    me: str = field(default_factory=new_uuid)  # A restarted engine is another.
    stopping: threading.Event = field(default_factory=threading.Event)

    def drop_if_stopping(self) -> None:
        if self.stopping.is_set():
            raise Dropped("this instance is stopping")


def sentence(text: str) -> str:
    """Only for trimtab's own words: a name must keep its case."""
    return f"{text[:1].upper()}{text[1:].removesuffix('.')}."


def internal_error(error: Exception) -> str:
    """The text of an unforeseen error may hold anything, so only the log gets it."""
    return f"trimtab failed with {type(error).__name__}; the service's log has the details"
