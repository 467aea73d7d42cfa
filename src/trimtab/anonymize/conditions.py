"""Rewrite what flavors and hints ask of a host, so that the same hosts satisfy it.

Replacing the operands keeps equality. Where a condition depends on spelling (`<in>`, `s<`), it
becomes a list of the values that satisfied it.
"""

import ipaddress
import json
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any

from trimtab.anonymize import vocabulary
from trimtab.anonymize.names import Rename, Renamer, is_hardware
from trimtab.filters import json_query
from trimtab.filters.capabilities import look_up
from trimtab.filters.host_attributes import facts_behind
from trimtab.filters.matching import SIGNS, matches
from trimtab.model.cluster import Cluster
from trimtab.model.demand import PLACEMENT_SPEC
from trimtab.model.snapshot import Instance

Pairs = set[tuple[str, str]]  # Values that hosts have, each with its replacement.

_AGGREGATE_SCOPE = "aggregate_instance_extra_specs"
_ORDERS = ("<", ">", "<=", ">=")
_QUERY_SIGNS = (*_ORDERS, "=", "in", "not", "and", "or")


class Conditions:
    """A rewriter of extra specs and scheduler hints for the anonymous copy."""

    def __init__(self, names: Renamer, before: Cluster, after: Cluster) -> None:
        """The clusters need only hosts and aggregates."""
        self._names = names
        self._hosts = list(zip(before.hosts, after.hosts, strict=True))
        self._metadata: dict[str, Pairs] = {}
        for aggregate in before.snapshot.aggregates:
            for key, values in aggregate.metadata.items():
                words = map(str.strip, values.split(","))
                pairs = ((word, names.values_of(key)(word)) for word in words)
                self._metadata.setdefault(key, set()).update(pairs)
        self.extra_spec, self._query = cache(self._extra_spec), cache(self._query_text)

    def hints(self, guest: Instance) -> dict[str, list[str] | str]:
        hints: dict[str, list[str] | str] = {}
        for key in guest.scheduler_hints:
            rename = self._query if key == "query" else self._names.values_of(key)
            hints[self._names.key(key)] = [rename(value) for value in guest.hint(key)]
        return hints | self._network(guest)

    def _extra_spec(self, key: str, value: str) -> tuple[str, str]:
        names, (scope, *path) = self._names, key.split(":")
        if spec := PLACEMENT_SPEC.fullmatch(key):
            group = names.word(spec[2] or "")
            if spec[1] == "trait":
                return f"trait{group}:{names.trait(spec[3])}", names.word(value)
            amount = names.word_or_number(value)
            return f"resources{group}:{names.resource_class(spec[3])}", amount
        if key == "hw:pmem":
            labels = (re.sub("[^0-9A-Z]+", "_", each.strip().upper()) for each in value.split(","))
            return key, ",".join(map(names.pmem_label, labels))
        if key in vocabulary.SPECS or vocabulary.NUMA_NODE_SPEC.fullmatch(key):
            return key, (names.word_or_figures if scope == "hw" else names.word)(value)
        if not path:  # Two filters read it, one in the aggregates and one on the host.
            pairs = self._metadata.get(key, set()) | self._reported([key])
            return names.key(key), _requirement(value, self._for_operands([key], pairs), pairs)
        if scope == _AGGREGATE_SCOPE:
            key = ":".join(path)
            asked = _requirement(value, names.values_of(key), self._metadata.get(key, set()))
            return f"{scope}:{names.key(key)}", asked
        if scope == "capabilities":
            pairs = self._reported(path)
            asked = _requirement(value, self._for_operands(path, pairs, scoped=True), pairs)
            return ":".join([scope, *map(names.key, path)]), asked
        return f"anon:{names.key(key)}", names.word(value)

    def _reported(self, path: Sequence[str]) -> Pairs:
        """Empty for what depends on the guests, which is a number."""
        if facts_behind(path[:1]) is None and path[0] != "stats":
            return set()
        renamed = tuple(map(self._names.key, path))
        try:
            found = [(look_up(old, tuple(path)), look_up(new, renamed)) for old, new in self._hosts]
        except ValueError:
            return set()
        return {(str(old), str(new)) for old, new in found if old is not None}

    def _for_operands(self, path: Sequence[str], pairs: Pairs, scoped: bool = False) -> Rename:
        """A piece of what the copy shows anyway, such as a CPU's feature, gives nothing away."""
        rename = self._names.values_at(path) if scoped else self._names.values_of(path[0])
        if path[0] not in ("cpu_info", "supported_instances"):
            return rename
        return lambda word: word if any(word in new for _, new in pairs) else rename(word)

    def _network(self, guest: Instance) -> dict[str, list[str] | str]:
        """Nothing, unless the hints name one network. Nova joins the two texts."""
        near = guest.hint("build_near_host_ip")
        mask = guest.hint("cidr") if "cidr" in guest.scheduler_hints else ["/24"]
        if len(near) != 1 or len(mask) != 1 or not near[0] or "%" in near[0] + mask[0]:
            return {}
        try:
            named = ipaddress.ip_interface(near[0] + mask[0])
        except ValueError:
            return {}
        address = self._names.address(str(named.ip))
        return {"build_near_host_ip": [address], "cidr": [f"/{named.network.prefixlen}"]}

    def _query_text(self, text: str) -> str:
        if len(text) <= json_query.LONGEST_QUERY:
            try:
                query = self._term(json.loads(text), self._names.word)
                return json.dumps(query, separators=(",", ":"))
            except (ValueError, RecursionError):
                pass
        return text and self._names.word(f"no query: {text.replace(',', ' ')}")

    def _term(self, term: Any, rename: Rename) -> Any:
        if isinstance(term, dict):
            return {self._names.word(key): self._term(each, rename) for key, each in term.items()}
        if isinstance(term, list):
            return self._comparison(term) if term else term
        if not isinstance(term, str):
            return term
        if term.startswith("$"):
            return "$" + ".".join(map(self._names.key, term[1:].split(".")))
        return rename(term)

    def _comparison(self, query: list[Any]) -> list[Any]:
        sign, *terms = query
        texts = [term for term in terms if isinstance(term, str)]
        paths = [text[1:].split(".") for text in texts if text.startswith("$")]
        rename: Rename = self._names.word
        if paths and is_hardware(paths[0]):
            rename = self._for_operands(paths[0], self._reported(paths[0]), scoped=True)
        elif paths:
            rename = self._names.values_at(paths[0])
        renamed = [sign if sign in _QUERY_SIGNS else self._term(sign, self._names.word)]
        renamed += [self._term(term, rename) for term in terms]
        fixed = all(path[0] == "stats" or facts_behind(path[:1]) is not None for path in paths)
        if sign not in _ORDERS or not fixed or (len(texts) == len(paths) and len(paths) < 2):
            return renamed
        was = [_outcome(json_query.evaluate, query, old) for old, _ in self._hosts]
        now = [_outcome(json_query.evaluate, renamed, new) for _, new in self._hosts]
        if was == now or None in was:
            return renamed
        chosen = zip(self._hosts, was, strict=True)
        return ["in", "$host", *(new.name for (_, new), holds in chosen if holds)]


def _requirement(text: str, rename: Rename, pairs: Pairs) -> str:
    """The first wording that the same values meet. If there is none, a later check says so."""
    sign, *operands = text.split() or [""]
    if sign not in SIGNS:
        return rename(text)
    plain = " ".join([sign, *(word if word == "<or>" else rename(word) for word in operands)])
    was = {new: _outcome(matches, old, text) for old, new in pairs}
    wordings = (plain, _one_of(new for new, holds in was.items() if holds), "s!= anon-nothing")
    for wording in wordings:
        if all(_outcome(matches, new, wording) == holds for new, holds in was.items()):
            return wording
    return plain


def _one_of(values: Iterable[str]) -> str:
    return " ".join(f"<or> {value}" for value in sorted(values)) or "anon-nothing"


def _outcome(test: Callable[..., object], *arguments: object) -> bool | None:
    """None where Nova would fail the request."""
    try:
        return bool(test(*arguments))
    except (ValueError, TypeError):
        return None
