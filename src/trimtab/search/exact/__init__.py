"""Lower bounds and exact methods for the `Overload` goal."""
