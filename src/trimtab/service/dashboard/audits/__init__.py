"""The pages and forms of audits."""
