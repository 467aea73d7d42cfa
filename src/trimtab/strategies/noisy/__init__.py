"""`noisy_neighbor`: no guest waits long for a CPU."""
