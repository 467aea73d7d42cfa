"""A filter, a strategy and a source of load. trimtab's docs/extending.md explains them."""
