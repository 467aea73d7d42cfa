"""Run audits over recorded load."""
