"""What each zone and pool has allocated, day by day."""

from alembic import op
from sqlalchemy import Column, Date, UniqueConstraint

from trimtab.service.store.columns import TABLE_OPTIONS, Json, Serial, UtcDateTime

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "capacity_days",
        Column("id", Serial, primary_key=True),
        Column("day", Date, nullable=False),
        Column("taken_at", UtcDateTime, nullable=False),
        Column("allocations", Json, nullable=False),
        UniqueConstraint("day", name="uq_capacity_days_day"),
        **TABLE_OPTIONS,
    )
