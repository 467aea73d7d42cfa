"""Keep what a page works out from a large document, for as long as that document is current."""

import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar, cast

Value = TypeVar("Value")
_MOST_KEPT = 16


class Memo:
    """The base class of an object that never changes, and that threads share."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._kept: dict[Hashable, Any] = {}

    def once(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Return what `make` gave for this key. The keys that were used longest ago are dropped."""
        with self.lock:
            value = self._kept.pop(key) if key in self._kept else make()
            self._kept[key] = value
            if len(self._kept) > _MOST_KEPT:
                del self._kept[next(iter(self._kept))]
        return cast(Value, value)
