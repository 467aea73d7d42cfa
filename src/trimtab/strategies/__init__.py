"""One file for each strategy: its parameters, and what it wants."""
