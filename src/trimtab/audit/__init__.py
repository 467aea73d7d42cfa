"""The way from a snapshot to a checked plan, and other questions about a snapshot."""
