"""The size of a listing's pages, which shrinks when a proxy gives up on a slow one."""

from collections.abc import Mapping

PAGE = 1000  # Also the default of Nova and Cinder.
SMALLEST = 5
PAGES_BEFORE_GROWING = 10


class PageSize:
    """The `limit` of one listing.

    It grows again after some good pages, so that a short outage does not slow a long listing.
    """

    def __init__(self, query: Mapping[str, object]) -> None:
        self._full = self._limit = int(str(query.get("limit", PAGE)))
        self._good_pages = 0

    @property
    def is_reduced(self) -> bool:
        return self._limit < self._full

    def parameters(self) -> dict[str, int]:
        return {"limit": self._limit} if self.is_reduced else {}

    def halve(self) -> bool:
        """False if it is as small as it gets."""
        if self._limit // 2 < SMALLEST:
            return False
        self._limit, self._good_pages = self._limit // 2, 0
        return True

    def note_good_page(self) -> None:
        self._good_pages += 1
        if self._good_pages % PAGES_BEFORE_GROWING == 0:
            self._limit = min(self._full, self._limit * 2)
