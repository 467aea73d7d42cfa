"""Made-up clouds, for trying trimtab and for its benchmarks."""
