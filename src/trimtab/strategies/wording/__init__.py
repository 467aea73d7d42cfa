"""The sentences that several strategies write."""
