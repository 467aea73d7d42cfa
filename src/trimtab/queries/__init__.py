"""Questions about a cloud that make no plan: check, explain, place and topology."""
