"""Carry out a plan: poll the cloud, check each action, start it and follow it to its end."""
