"""The load of guests and hosts, as arrays."""
