"""The checks before an action starts."""
