"""Run calls side by side, under one limit that spares the API."""

import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future, as_completed, wait
from functools import partial
from typing import TypeVar

from trimtab.errors import InputError
from trimtab.text import Progress, no_progress

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """A pool of threads that makes a limited number of calls at once.

    Work that is given to `each` must not call it in turn, or the limit would multiply.
    """

    def __init__(self, parallel: int = 1, progress: Progress = no_progress) -> None:
        if parallel < 1:
            raise InputError(f"parallel: must be at least 1, not {parallel}")
        self._parallel, self.progress = parallel, progress

    def each(
        self, work: Callable[[Item], Result], items: Iterable[Item], label: str = ""
    ) -> dict[Item, Result]:
        """Results in the order of the items. The first failure cancels what has not started."""
        unique = list(dict.fromkeys(items))
        futures = in_background(
            [partial(work, item) for item in unique], self._parallel, "trimtab-read"
        )
        try:
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                if label:
                    self.progress(f"{label}: {done:,} of {len(futures):,}")
        except BaseException as error:
            running = [future for future in futures if not future.cancel()]
            if isinstance(error, Exception):  # Ctrl-C does not wait for a reply.
                wait(running)
            raise
        return {item: future.result() for item, future in zip(unique, futures, strict=True)}


def in_background(
    calls: list[Callable[[], Result]], threads: int = 1, name: str = "trimtab-call"
) -> list[Future[Result]]:
    """Start the calls in daemon threads.

    Python waits for a ThreadPoolExecutor as it exits, so one hanging call would keep it alive.
    """
    futures = [Future[Result]() for _ in calls]
    queue = deque(zip(calls, futures, strict=True))

    def serve() -> None:
        while True:
            try:
                call, future = queue.popleft()
            except IndexError:
                return
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(call())
                except BaseException as error:
                    future.set_exception(error)

    for _ in range(min(threads, len(calls))):
        threading.Thread(target=serve, name=name, daemon=True).start()
    return futures
