"""Run the audits that are due, and store their plans."""
