"""Guests' measured load, from Gnocchi, Prometheus, Aetos, a CSV file or a plug-in."""
