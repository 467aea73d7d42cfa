"""Alembic runs this, on the connection that `schema.upgrade` gives it."""

from alembic import context

from trimtab.service.store.schema import VERSION_TABLE

context.configure(context.config.attributes["connection"], version_table=VERSION_TABLE)
with context.begin_transaction():
    context.run_migrations()
