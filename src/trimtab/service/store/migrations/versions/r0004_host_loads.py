"""Each host's load over the last day."""

from alembic import op
from sqlalchemy import Column, Double, Integer, String

from trimtab.service.store.columns import TABLE_OPTIONS, Serial, UtcDateTime

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "host_loads",
        Column("id", Serial, primary_key=True),
        Column("host", String(255), nullable=False),
        Column("taken_at", UtcDateTime, nullable=False),
        Column("cpu_percent", Double),
        Column("ram_percent", Double),
        Column("unmeasured", Integer, nullable=False),
        **TABLE_OPTIONS,
    )
    op.create_index("ix_host_loads_host", "host_loads", ["host"])
    op.create_index("ix_host_loads_taken_at", "host_loads", ["taken_at"])
