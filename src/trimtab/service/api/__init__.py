"""Watcher's API, version 1. It reads and writes only the database."""
