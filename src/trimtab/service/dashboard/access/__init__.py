"""Who is asking: logging in, sessions and Keystone."""
