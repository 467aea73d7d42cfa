"""`workload_stabilization`: an even spread of load."""
