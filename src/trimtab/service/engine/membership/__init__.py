"""Which engines are alive, and which work belongs to each."""
