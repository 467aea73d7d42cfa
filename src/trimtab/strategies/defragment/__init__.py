"""Making room for new guests."""
