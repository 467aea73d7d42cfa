"""Put moves in an order that is safe, and check that order."""
