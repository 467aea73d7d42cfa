"""A resource scheduler for OpenStack. The public Python API is `trimtab.api`."""
