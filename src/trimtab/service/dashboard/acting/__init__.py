"""The changes that an operator asks for on a page. Each makes a plan to review."""
