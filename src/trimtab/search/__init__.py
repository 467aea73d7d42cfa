"""The search engine: it finds the moves that minimise an objective under constraints."""
