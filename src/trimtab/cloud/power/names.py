"""Compare the name that a machine has elsewhere with its names in Nova."""

from trimtab.cloud.reading.hosts import Node


def is_name_of(name: str, node: Node) -> bool:
    """Case does not count, and a domain counts only if both sides have one."""
    name = name.strip().rstrip(".").lower()
    own = {node.host.lower(), node.name.lower()}
    if "." in name and any("." in each for each in own):
        return name in own
    return name.partition(".")[0] in {each.partition(".")[0] for each in own}
