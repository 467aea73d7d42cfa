"""Find moves, and bounds on how few there could be."""
