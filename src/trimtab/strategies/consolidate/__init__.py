"""The strategies that free hosts."""
