"""Start stored plans, run them, and measure what they achieved."""
