"""Take hosts through maintenance, batch by batch, with the operator's hook."""
