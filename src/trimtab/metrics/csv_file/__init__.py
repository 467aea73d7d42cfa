"""Metrics from a CSV file, as people, spreadsheets and dashboards save it."""
