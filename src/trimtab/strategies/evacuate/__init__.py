"""The strategies that are told which guests must move, and ask only where to."""
