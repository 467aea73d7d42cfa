"""The records that trimtab reads and writes, and the cluster state that moves change."""
