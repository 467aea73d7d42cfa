"""Read and change the power of hosts, through Redfish or Ironic."""
