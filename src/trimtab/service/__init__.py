"""Watcher's API, the engine behind it, and the database in which the two meet."""
