"""Runs the audits and plans that the API has written down. docs/automation.md describes it."""
