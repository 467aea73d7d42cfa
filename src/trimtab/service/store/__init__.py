"""The database that all instances of the service share."""
