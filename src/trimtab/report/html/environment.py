"""Render templates. Whatever is not `Markup` comes out as text, with control codes spelled out."""

import base64
import hashlib
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from trimtab.model.snapshot import in_utc
from trimtab.report.estimate import estimate_note
from trimtab.report.page import printable
from trimtab.text import counted, duration, listed, memory

STATIC = Path(__file__).with_name("static")
STYLESHEET, SCRIPT = "trimtab.css", "trimtab.js"
_TEMPLATES = Path(__file__).with_name("templates")


@cache
def environment(*folders: Path) -> Environment:
    """`folders` hold more templates, which may extend `base.html` and import `parts.html`."""
    made = Environment(
        loader=FileSystemLoader([*folders, _TEMPLATES]),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_as_text,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(counted=counted, listed=listed, number="{:,}".format)
    made.filters.update(percent=percent, moment=moment, memory=memory)
    made.filters.update(duration=duration, estimate_note=estimate_note)
    # A server sets `static_url` to where it serves STATIC, and sends a policy of its own.
    made.globals.update(static_url=None, inlined=_inlined, policy=_policy)
    return made


def render(template: str, **values: Any) -> Markup:
    return Markup(environment().get_template(template).render(values))


def percent(value: float | None) -> str:
    return "unknown" if value is None else f"{value:,.1f}%"


def moment(value: datetime | None) -> str:
    if value is None:
        return "unknown"
    try:
        return f"{in_utc(value).astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    except OverflowError:  # At either end of the calendar.
        return value.isoformat()


def _as_text(value: object) -> object:
    return value if isinstance(value, Markup) else printable(str(value))


@cache
def _inlined(name: str) -> Markup:
    return Markup((STATIC / name).read_text(encoding="utf-8"))


def _policy() -> str:
    style, script = (
        base64.b64encode(hashlib.sha256(_inlined(name).encode()).digest()).decode()
        for name in (STYLESHEET, SCRIPT)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; base-uri 'none'; form-action 'none'"
    )
