"""What a release promised is still there. Anything may be added: `make freeze` records it."""

from typing import Literal

import pytest
from msgspec import defstruct, inspect

from tests.support.surface import broken, recorded, signature_facts, surface, type_facts


def test_nothing_is_removed_or_changed():
    promised = recorded()
    assert len(promised) > 1000
    lost = "\n".join(sorted(broken(promised, surface())))
    assert not lost, f"tests/fixtures/surface.txt promises:\n{lost}"


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("strategy s.n: int ge=1 le=9", "strategy s.n: int ge=0", True),
        ("strategy s.n: int ge=1 le=9", "strategy s.n: int ge=0 le=8", False),
        ("strategy s.n: int ge=1", "strategy s.n: int ge=2", False),
        ("strategy s.n: int ge=1", "strategy s.m: int ge=0", False),
        ("command c --f: path", "command c --f: path, repeatable", True),
        ("command c --f: path, repeatable", "command c --f: path", False),
        ("command c requires: --f, an argument", "command c requires: --f", True),
        ("command c requires: an argument", "command c requires: nothing", True),
        ("command c requires: --f", "command c requires: --f, an argument", False),
        ("command c requires: nothing", "command c requires: an argument", False),
    ],
)
def test_an_input_may_only_accept_more(before, after, is_kept):
    assert (not broken({before}, {after})) == is_kept


NAME, SIZE, KIND = ("name", str), ("size", int, 1), ("kind", Literal["a", "b"], "a")


@pytest.mark.parametrize(
    ("fields", "is_kept"),
    [
        ([NAME, KIND, SIZE, ("more", int, 0)], True),
        ([NAME, SIZE, ("kind", Literal["a", "b", "c"] | None, "a")], True),
        ([NAME, KIND], False),
        ([NAME, ("more", int), SIZE, KIND], False),
        ([NAME, ("size", int, 2), KIND], False),
        ([("name", int), SIZE, KIND], False),
        ([NAME, SIZE, ("kind", Literal["a"], "a")], False),
    ],
)
def test_a_record_may_only_grow(fields, is_kept):
    before, after = (
        set(type_facts("it", inspect.type_info(defstruct("Record", each))))
        for each in ([NAME, SIZE, KIND], fields)
    )
    assert (before <= after) == is_kept


@pytest.mark.parametrize(
    ("function", "is_kept"),
    [
        (lambda a, b=1, c=2, *, d=3: None, True),
        (lambda a, c=2, b=1: None, False),
        (lambda a, b=1, *, c: None, False),
        (lambda a, *, b=1: None, False),
        (lambda z, b=1: None, False),
    ],
)
def test_a_signature_may_only_grow(function, is_kept):
    before = set(signature_facts("it", lambda a, b=1: None))
    assert (before <= set(signature_facts("it", function))) == is_kept
