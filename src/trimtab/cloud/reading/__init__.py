"""Read a real cloud into a snapshot."""
