"""The terms that choose among plans that reach a goal equally well."""
