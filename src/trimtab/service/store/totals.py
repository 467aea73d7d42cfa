"""Counts that only grow. They are in the database, so every instance gives the same ones."""

from collections.abc import Mapping
from typing import Literal

from sqlalchemy import select
from sqlalchemy.orm import Session

from trimtab.service.store.database import swap
from trimtab.service.store.tables import Total

Family = Literal["moves", "audit_runs"]
MIGRATION_BUCKETS = (10, 30, 60, 120, 300, 600, 1200, 1800, 3600)  # Seconds.


def count_move(session: Session, kind: str, result: str, seconds: float | None) -> None:
    """`seconds` is how long a move that succeeded took, if that is known."""
    amounts: dict[str, float] = {result: 1}
    if seconds is not None:
        amounts |= {f"{kind} count": 1, f"{kind} sum": seconds}
        amounts |= {f"{kind} {most}": 1 for most in MIGRATION_BUCKETS if seconds <= most}
    _add(session, "moves", amounts)


def count_audit_run(session: Session, result: Literal["succeeded", "failed"]) -> None:
    _add(session, "audit_runs", {result: 1})


def totals(session: Session, family: Family) -> dict[str, float]:
    return dict(session.scalars(select(Total.counts).where(Total.name == family)).one())


def _add(session: Session, family: Family, amounts: Mapping[str, float]) -> None:
    # A family is one row, so two transactions cannot lock its counts in different orders.
    row = Total.name == family
    counts = session.scalars(select(Total.counts).where(row).with_for_update()).one()
    grown = {key: counts.get(key, 0) + amount for key, amount in amounts.items()}
    swap(session, Total, row, counts=counts | grown)
