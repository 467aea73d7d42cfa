"""N+1: whether the guests of any one host could restart on the others."""
