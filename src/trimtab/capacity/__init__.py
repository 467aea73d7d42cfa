"""How many more guests fit, and when the room runs out."""
