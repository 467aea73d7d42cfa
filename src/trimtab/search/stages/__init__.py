"""The stages of the search, which `solver.py` runs in turn."""
