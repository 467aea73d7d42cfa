"""Judge a run by the cloud that it leaves."""
