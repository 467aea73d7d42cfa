"""Send Watcher's versioned notifications to the bus and to a webhook."""
