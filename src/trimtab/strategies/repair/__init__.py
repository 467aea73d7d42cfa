"""`policy_repair`: every guest within its rules."""
