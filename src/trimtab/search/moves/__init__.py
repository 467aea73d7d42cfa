"""The move types. They change the assignment, and leave the scoring to the objective."""
