"""Replace a snapshot's names and keep its verdicts, so that a bug report can carry a real cloud."""
