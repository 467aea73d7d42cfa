"""The addresses of hosts and guests, and links to them from wherever they are named."""

import re
from urllib.parse import quote

from flask import request, url_for
from markupsafe import Markup, escape

from trimtab.report.page import printable
from trimtab.service.dashboard.access.authentication import ROOT
from trimtab.service.dashboard.cloud.view import current_cloud
from trimtab.service.dashboard.page_request import page_request

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_MENTION = re.compile(rf"((?<=plan )|(?<=plan, ))(?P<plan>{UUID})|\w(?:[\w.-]*\w)?")
# A guest may be called "load" or "25", and those are words of the sentence.
_NO_ORDINARY_WORD = re.compile(r"(?=.*[^\W\d_]).*[\d._-]")


def root() -> str:
    """Where the pages of hosts and guests are. Empty for someone who may not see them."""
    return request.script_root + ROOT if page_request.sees_cloud else ""


def address(kind: str, name: str) -> str:
    """`kind` is hosts, guests, aggregates or zones."""
    return f"{request.script_root}{ROOT}/{kind}/{quote(name, safe='')}"


def link(kind: str, name: str, label: str | None = None) -> Markup:
    text = Markup("<bdi>{}</bdi>").format(printable(label or name))
    if not page_request.sees_cloud:
        return text
    return Markup('<a href="{}">{}</a>').format(address(kind, name), text)


def linked(text: str) -> Markup:
    """The text, with a link on each host, guest and plan that it names."""
    cloud = current_cloud() if page_request.sees_cloud else None
    pieces, end, text = [], 0, printable(text)
    for found in _MENTION.finditer(text):
        word, target = found[0], None
        if found["plan"]:
            target, word = url_for("plans.plan_page", identity=word), word[:8]
        elif cloud and _NO_ORDINARY_WORD.match(word) and (entry := cloud.names.only(word)):
            target = address(entry.kind, entry.key)
            if word != entry.name and text.endswith(f"{entry.name} (", 0, found.start()):
                word = word[:8]  # The id only tells it from other guests of that name.
        if target:
            pieces += [
                text[end : found.start()],
                Markup('<a href="{}">{}</a>').format(target, word),
            ]
            end = found.end()
    return Markup().join(pieces) + escape(text[end:])
