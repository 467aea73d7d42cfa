"""Carry a plan out: look at the cloud, do the next safe thing, look again."""
