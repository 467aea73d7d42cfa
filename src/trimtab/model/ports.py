"""Neutron's names for the kinds of port and for a routed segment's hosts."""

SEGMENT_AGGREGATE = "Neutron segment id "  # Followed by the id, it names the segment's aggregate.

# Values of `binding:vnic_type`.
ACCELERATOR_TYPES = frozenset({"accelerator-direct", "accelerator-direct-physical"})
UNPLUGGED_TYPES = ACCELERATOR_TYPES | {"direct", "direct-physical", "vdpa", "remote-managed"}
"""Nova unplugs such a port from the guest before a live migration, and plugs it in after."""
SRIOV_TYPES = UNPLUGGED_TYPES | {"macvtap", "virtio-forwarder"}
"""Each such port needs a free function of a network card on the destination."""
