"""Numbered replacements for names. None is computed from its name, so none can be guessed back."""

import ipaddress
from collections.abc import Callable, Iterable


class Aliases:
    """The replacements for one kind of name. Equal names get equal ones, and others do not.

    Rules split some values at commas and strip the parts, and compare others whole. So each part
    is replaced by itself, and the commas and spaces stay.
    """

    def __init__(
        self,
        prefix: str,
        ordered: Iterable[str] = (),
        keeps: Callable[[str], bool] = lambda _: False,
    ) -> None:
        """The replacements for `ordered` sort as those names do."""
        names = sorted(set(ordered))
        self._prefix, self._keeps, self._digits = prefix, keeps, len(str(len(names)))
        self.given: dict[str, str] = {}
        for name in names:
            self(name)

    def __call__(self, text: str) -> str:
        return self.given.get(text) or self.keeping(self._keeps, text)

    def keeping(self, keeps: Callable[[str], object], text: str) -> str:
        """Also leaves the parts that `keeps` accepts."""
        parts = []
        for part in text.split(","):
            if (word := part.strip()) and not (keeps(word) or self._keeps(word)):
                number = len(self.given) + 1
                alias = self.given.setdefault(word, f"{self._prefix}{number:0{self._digits}}")
                part = part.replace(word, alias)
            parts.append(part)
        return ",".join(parts)


class Addresses:
    """The replacements for IP addresses.

    Two replacements share as many leading bits as their addresses, so subnets keep their hosts.

    They tell nothing else: after each prefix, the bit that is met first becomes the base's.
    """

    def __init__(self, others: Callable[[str], str]) -> None:
        """`others` replaces a text that is no address."""
        self._others = others
        self._first_bit: dict[tuple[int, int, int], int] = {}
        self.given: dict[str, str] = {}

    def __call__(self, text: str) -> str:
        if text in self.given:
            return self.given[text]
        try:
            address = ipaddress.ip_address(text)
        except ValueError:
            return self._others(text)
        number, width, turns = int(address), address.max_prefixlen, 0
        for left in reversed(range(width)):
            prefix, bit = divmod(number >> left, 2)
            turns |= (bit ^ self._first_bit.setdefault((width, left, prefix), bit)) << left
        base = ipaddress.ip_address("240.0.0.1" if address.version == 4 else "100::1")  # Unrouted.
        return self.given.setdefault(text, str(type(base)(int(base) ^ turns)))
