"""Simulated annealing for the `Overload` goal, with a compiled inner loop."""
