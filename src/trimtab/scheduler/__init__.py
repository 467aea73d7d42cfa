"""Choose a host as nova-scheduler does: the filter chain, then the weighers."""
