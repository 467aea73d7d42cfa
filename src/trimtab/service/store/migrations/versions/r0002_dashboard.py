"""Logins, the load measured after plans, and how often an audit's engine has died."""

from alembic import op
from sqlalchemy import Column, ForeignKey, Integer, String, UniqueConstraint

from trimtab.service.store.columns import TABLE_OPTIONS, Bytes, Json, LongText, Serial, UtcDateTime

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("audits", Column("crashes", Integer, nullable=False, server_default="0"))
    plan = ForeignKey("action_plans.uuid", name="fk_measurements_plan_uuid", ondelete="CASCADE")
    op.create_table(
        "measurements",
        Column("id", Serial, primary_key=True),
        Column("plan_uuid", String(36), plan, nullable=False),
        Column("due_at", UtcDateTime, nullable=False),
        Column("next_try_at", UtcDateTime),
        Column("measured_at", UtcDateTime),
        Column("hosts", Json, nullable=False),
        Column("fault", LongText),
        UniqueConstraint("plan_uuid", name="uq_measurements_plan_uuid"),
        **TABLE_OPTIONS,
    )
    op.create_index("ix_measurements_next_try_at", "measurements", ["next_try_at"])
    op.create_table(
        "logins",
        Column("id", Serial, primary_key=True),
        Column("digest", String(64), nullable=False),
        Column("sealed_token", Bytes, nullable=False),
        Column("expires_at", UtcDateTime, nullable=False),
        UniqueConstraint("digest", name="uq_logins_digest"),
        **TABLE_OPTIONS,
    )
