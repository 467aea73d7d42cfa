"""Find hosts, guests, aggregates and zones by name, in a time that hardly grows with the cloud."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain, takewhile
from typing import Literal, NamedTuple

from trimtab.model.snapshot import Snapshot

_MOST_WORDS = 10


class Entry(NamedTuple):
    """Something that has a page."""

    kind: Literal["hosts", "guests", "aggregates", "zones"]
    key: str  # A guest's id, or else the name.
    name: str


class NameIndex:
    """The names and ids in one snapshot."""

    def __init__(self, snapshot: Snapshot) -> None:
        zones = {each.metadata.get("availability_zone") for each in snapshot.aggregates}
        self._entries = [
            *(Entry("hosts", host.name, host.name) for host in snapshot.hosts),
            *(Entry("aggregates", each.name, each.name) for each in snapshot.aggregates),
            *(Entry("zones", zone, zone) for zone in sorted(filter(None, zones))),
            *(Entry("guests", guest.id, guest.label) for guest in snapshot.instances),
        ]
        self._exact: defaultdict[str, list[Entry]] = defaultdict(list)
        for entry in self._entries:
            for name in {entry.key.lower(), entry.name.lower()}:
                self._exact[name].append(entry)

    def named(self, text: str) -> list[Entry]:
        """Those with exactly this name or id."""
        return [e for e in self._exact.get(text.lower(), ()) if text in (e.key, e.name)]

    def only(self, text: str) -> Entry | None:
        """The one thing with this name or id. A tenant's guest cannot take a host's name."""
        found = self.named(text)
        return found[0] if len(found) == 1 or (found and found[0].kind == "hosts") else None

    def search(self, text: str) -> Iterator[Entry]:
        """Exact matches, then names that hold every word, the shortest first, then ids by start."""
        lower, seen = text.lower(), set()
        exact = chain(self.named(text), self._exact.get(lower, ()))
        for entry in chain(exact, self._by_words(lower), self._by_id(lower.removesuffix("…"))):
            if entry not in seen:
                seen.add(entry)
                yield entry

    def _by_words(self, text: str) -> Iterator[Entry]:
        if not (words := text.split()[:_MOST_WORDS]):
            return
        entries, starts, names = self._joined
        longest, at = max(words, key=len), 0
        while (at := names.find(longest, at)) >= 0:
            line = bisect_right(starts, at) - 1
            at = starts[line + 1]
            if all(word in names[starts[line] : at] for word in words):
                yield entries[line]

    def _by_id(self, start: str) -> Iterator[Entry]:
        ids = self._ids
        later = (ids[at] for at in range(bisect_left(ids, (start,)), len(ids)))
        return (entry for _, entry in takewhile(lambda pair: pair[0].startswith(start), later))

    @cached_property
    def _joined(self) -> tuple[list[Entry], list[int], str]:
        """All the names as one text, which is far quicker to search, with where each starts."""
        entries = sorted(self._entries, key=lambda entry: len(entry.name))
        lines = [f"{entry.name.lower()}\n" for entry in entries]
        return entries, [0, *accumulate(map(len, lines))], "".join(lines)

    @cached_property
    def _ids(self) -> list[tuple[str, Entry]]:
        return sorted((e.key.lower(), e) for e in self._entries if e.kind == "guests")
