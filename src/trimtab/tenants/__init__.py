"""Tenants' terms: when a guest may move, and how many of a project's guests may."""
