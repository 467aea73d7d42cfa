"""`workload_balance`: no host over a threshold."""
