"""Log in to OpenStack, and send it requests."""
