"""A cloud in memory that behaves as Nova does, for the sandbox and for simulations."""
