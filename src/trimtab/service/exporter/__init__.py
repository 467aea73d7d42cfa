"""The series of /metrics that are read from the database, and so are the same on every instance."""
