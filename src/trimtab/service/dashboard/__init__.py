"""The web pages of the service, under /dashboard. docs/dashboard.md describes them."""
