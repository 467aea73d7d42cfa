"""Calls, replies and routes: what the handlers know of HTTP."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeVar
from urllib.parse import urlencode

import msgspec
from msgspec import Meta, Struct
from werkzeug.routing import Rule

from trimtab.cloud.protocol import Refused
from trimtab.model import msgspec_errors
from trimtab.model.snapshot import in_utc
from trimtab.sandbox.world import World

Json = dict[str, Any]
Item = TypeVar("Item")
PAGE_SIZE = 1000

# Printable, with no space at either end.
Name = Annotated[str, Meta(min_length=1, max_length=255, pattern=r"\A(?!\s)[^\x00-\x1f]*(?<!\s)\Z")]
Text = Annotated[str, Meta(max_length=255)]
Key = Annotated[str, Meta(min_length=1, max_length=255, pattern=r"\A[a-zA-Z0-9_:. -]*\Z")]


class StrictBody(Struct, forbid_unknown_fields=True):
    """Part of a request, as Nova's schema has it."""


class Reply(NamedTuple):
    """An HTTP response with a JSON body."""

    status: int
    body: Json | None = None
    headers: dict[str, str] = {}  # noqa: RUF012  (never changed)


@dataclass
class ApiCall:
    """One HTTP request to the sandbox, with methods that parse and check its parts."""

    world: World
    url: str  # The sandbox's own.
    path: str
    query: dict[str, str]
    data: bytes
    project: str = ""
    version: tuple[int, int] = (2, 1)
    subject_token: str = ""  # The one that Keystone is asked about.

    def since(self, minor: int) -> bool:
        """Whether the compute microversion is 2.`minor` or later."""
        return self.version >= (2, minor)

    def json(self) -> Json:
        try:
            return msgspec.json.decode(self.data, type=Json)
        except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
            raise Refused("The request's body is not a JSON object.", 400) from None

    def body(self, key: str, kind: type[Item]) -> Item:
        if key not in (document := self.json()):
            raise Refused(f"Invalid input: {key!r} is a required property.", 400)
        return converted(document[key], kind, key)

    def action(self) -> str:
        if len(document := self.json()) != 1:
            raise Refused("The request's body must name one action.", 400)
        return next(iter(document))

    def flag(self, name: str) -> bool:
        return self.query.get(name, "0").lower() in ("", "1", "t", "true", "on", "y", "yes")

    def number(self, name: str, default: int) -> int:
        if not re.fullmatch(r"[0-9]{1,18}", text := self.query.get(name, str(default))):
            raise Refused(f"Invalid input: {name} must be a whole number, not {text!r}.", 400)
        return int(text)

    def moment(self, name: str) -> datetime | None:
        if name not in self.query:
            return None
        try:
            return in_utc(datetime.fromisoformat(self.query[name])).astimezone(UTC)
        except (ValueError, OverflowError):
            raise Refused(f"Invalid input: {name} must be an ISO 8601 time.", 400) from None

    def only_filters(self, *known: str) -> None:
        """A filter that was ignored would give a wrong list in silence."""
        if unknown := sorted(self.query.keys() - {*known, "limit", "marker"}):
            raise absent(f"The filter {unknown[0]!r}")

    def page(
        self,
        key: str,
        items: Sequence[Item],
        ident: Callable[[Item], str],
        view: Callable[[Item], Json],
    ) -> Json:
        """As in Nova, any full page links to a next one."""
        limit, start = min(self.number("limit", 0) or PAGE_SIZE, PAGE_SIZE), 0
        if (marker := self.query.get("marker")) is not None:
            start = next((at for at, each in enumerate(items, 1) if ident(each) == marker), 0)
            if not start:
                raise Refused(f"marker [{marker}] not found", 400)
        shown = items[start : start + limit]
        body: Json = {key: [view(each) for each in shown]}
        if len(shown) == limit:
            query = urlencode({**self.query, "marker": ident(shown[-1])})
            body[f"{key}_links"] = [{"rel": "next", "href": f"{self.url}{self.path}?{query}"}]
        return body


Handler = Callable[..., Json | Reply]
SomeHandler = TypeVar("SomeHandler", bound=Handler)


class RouteTable:
    """The routes under one path prefix, with their handlers.

    Each `{}` of a path is one segment, which the handler gets after the call.
    """

    def __init__(self, prefix: str) -> None:
        self._prefix = prefix
        self.rules: list[Rule] = []

    def on(self, method: str, *paths: str) -> Callable[[SomeHandler], SomeHandler]:
        def register(handler: SomeHandler) -> SomeHandler:
            for path in paths:
                pattern = normalized(self._prefix + path).format("<first>", "<second>")
                self.rules.append(Rule(pattern, methods=[method], endpoint=handler))
            return handler

        return register


def normalized(path: str) -> str:
    """Without a repeated or final slash."""
    return "/" + "/".join(filter(None, path.split("/")))


def converted(value: object, kind: type[Item], place: str) -> Item:
    try:
        return msgspec.convert(value, kind, strict=False)  # Nova takes "2" for 2.
    except msgspec.ValidationError as error:
        cause = msgspec_errors.in_file(error, kind)
    except RecursionError:
        cause = "it is nested too deeply"
    raise Refused(f"Invalid input for field/attribute {place}: {cause}", 400)


def absent(what: str, status: int = 400) -> Refused:
    return Refused(f"{what} is not in the sandbox.", status)


def first(items: Iterable[Item], missing: str, status: int = 404) -> Item:
    for item in items:
        return item
    raise Refused(missing, status)


def stamp(moment: datetime | None) -> str | None:
    """In UTC with no offset, as in most of Nova's records."""
    if moment is None:
        return None
    return moment.astimezone(UTC).replace(tzinfo=None).isoformat(timespec="microseconds")
