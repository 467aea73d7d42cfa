"""Strategies that switch hosts off and on."""
