"""Read and write the files that users keep: snapshots, plans and scopes."""
