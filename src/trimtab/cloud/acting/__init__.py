"""Act on a real cloud, as the applier needs."""
