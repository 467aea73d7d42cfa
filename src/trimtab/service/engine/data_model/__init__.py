"""Keep the engine's picture of the cloud and its load current."""
