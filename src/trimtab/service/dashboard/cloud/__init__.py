"""The pages of the cloud as it is now: the overview, hosts and guests."""
