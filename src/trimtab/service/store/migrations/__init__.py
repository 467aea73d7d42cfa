"""Alembic's revisions. One that has been released is never edited."""
