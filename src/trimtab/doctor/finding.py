"""What `trimtab doctor` reports."""

from typing import Literal

from msgspec import Struct

Check = Literal[
    "login", "api", "cloud", "filters", "metrics", "guests", "terms", "cells", "storage"
]


class Finding(Struct, frozen=True):
    """One fact about a site. A warning or a problem has a remedy."""

    check: Check
    status: Literal["ok", "warning", "problem"]
    text: str
    remedy: str | None = None


def ok(check: Check, text: str) -> Finding:
    return Finding(check, "ok", text)


def warning(check: Check, text: str, remedy: str) -> Finding:
    """Plans can be made, but they may do less than they could, or Nova may refuse a move."""
    return Finding(check, "warning", text, remedy)


def problem(check: Check, text: str, remedy: str) -> Finding:
    """Something to put right before any plan is applied."""
    return Finding(check, "problem", text, remedy)


def sentence(error: Exception) -> str:
    text = str(error).rstrip(".")
    return f"{text[:1].upper()}{text[1:]}." if text.split(" ")[0].isalpha() else f"{text}."
