"""The rules that decide where a guest may go, and the manager that runs them."""
