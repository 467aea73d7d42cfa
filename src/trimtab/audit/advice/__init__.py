"""What would unblock a plan, and what an operator can do next."""
