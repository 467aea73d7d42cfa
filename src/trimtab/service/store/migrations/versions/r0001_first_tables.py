"""The first tables."""

from alembic import op

from trimtab.service.store.tables import Row

revision = "0001"
down_revision = None


def upgrade() -> None:
    Row.metadata.create_all(op.get_bind())
    op.execute("INSERT INTO switches (name, paused) VALUES ('automation', 0)")
