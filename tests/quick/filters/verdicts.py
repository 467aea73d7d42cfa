"""Ask the chain about the guest `vm` of a hand-made cloud."""

from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules


def chain(cloud, **rules):
    return FilterManager(Cluster(cloud.snapshot()), Rules(**rules))


def refusals(cloud, host="b", guest="vm", kind=None, **rules):
    manager = chain(cloud, **rules)
    request = manager.cluster.request(manager.cluster.instances[guest], kind)
    return manager.verdict(request, manager.cluster.host_named[host])


def refused(cloud, host="b", guest="vm", kind=None, **rules):
    """The codes of the rules that the move breaks."""
    return [refusal.rule for refusal in refusals(cloud, host, guest, kind, **rules)]
