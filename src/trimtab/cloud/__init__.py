"""The outside: OpenStack's APIs, read into the model's records."""
