"""`trimtab.conf` and `nova.conf`, read into typed settings."""
