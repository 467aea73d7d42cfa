"""The compute API: one module for each resource."""
