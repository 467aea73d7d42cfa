"""Run calls side by side, under one limit that spares the API."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from typing import TypeVar

from trimtab.errors import InputError
from trimtab.text import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """Work that is given to `each` must not call it in turn, or the limit would multiply."""

    def __init__(self, parallel: int = 1, progress: Progress = no_progress) -> None:
        if parallel < 1:
            raise InputError(f"parallel: must be at least 1, not {parallel}")
        self._parallel, self.progress = parallel, progress

    def each(
        self, work: Callable[[Item], Result], items: Iterable[Item], label: str = ""
    ) -> dict[Item, Result]:
        """Results in the order of the items. The first failure cancels what has not started."""
        pool = ThreadPoolExecutor(self._parallel, thread_name_prefix="trimtab-read")
        try:
            futures = {item: pool.submit(work, item) for item in items}
            for done, future in enumerate(as_completed(futures.values()), 1):
                future.result()
                if label:
                    self.progress(f"{label}: {done:,} of {len(futures):,}")
            return {item: future.result() for item, future in futures.items()}
        finally:
            pool.shutdown(cancel_futures=True)
