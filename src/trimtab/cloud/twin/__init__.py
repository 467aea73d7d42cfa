"""A cloud in memory that answers as Nova does. tests/support/contract.py holds it to that."""
