"""Where the guests of a host that fails can restart: the N+1 check, and evacuation's rules."""
