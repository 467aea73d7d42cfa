"""Check a site before its first plan."""
