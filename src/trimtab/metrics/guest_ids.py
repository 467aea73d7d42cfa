"""Find the id of the guest that a series is about."""

from collections import defaultdict
from collections.abc import Iterable

from trimtab.metrics.promql import Labels

_Names = frozenset[str]


class GuestIds:
    """The id is a label of the series, or else of another series of the same domain and target."""

    def __init__(self, id_labels: tuple[str, ...]) -> None:
        self.id_labels = id_labels
        self._domains: defaultdict[_Names, list[Labels]] = defaultdict(list)
        self._indexes: dict[tuple[_Names, _Names], dict[tuple[str, ...], set[str]]] = {}

    def add_domains(self, found: Iterable[Labels]) -> None:
        for labels in filter(self._stated, found):
            self._domains[frozenset(labels.keys() - {"__name__"})].append(labels)
        self._indexes.clear()

    def of(self, labels: Labels) -> str | None:
        """A domain's name repeats between cells, and an address between sites: all labels count."""
        if stated := self._stated(labels):
            return stated
        ids: set[str] = set()
        for names in self._domains:
            if "domain" in (shared := names.intersection(labels)):
                ids.update(self._index(names, shared).get(_values(labels, shared), ()))
        return ids.pop() if len(ids) == 1 else None

    def _index(self, names: _Names, shared: _Names) -> dict[tuple[str, ...], set[str]]:
        if (names, shared) not in self._indexes:
            index = self._indexes[names, shared] = {}
            for labels in self._domains[names]:
                index.setdefault(_values(labels, shared), set()).add(self._stated(labels))
        return self._indexes[names, shared]

    def _stated(self, labels: Labels) -> str:
        return next((labels[name].lower() for name in self.id_labels if name in labels), "")


def _values(labels: Labels, names: _Names) -> tuple[str, ...]:
    return tuple(labels[name] for name in sorted(names))
