"""Follow actions from their request to their outcome."""
