"""Read and change a cloud through OpenStack's APIs, or a fake cloud in memory."""
