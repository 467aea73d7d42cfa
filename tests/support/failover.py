"""How many guests of each host the failover check leaves stranded."""

from collections import Counter

from trimtab.api import check_failover


def stranded(cloud, plan=None):
    found = check_failover(cloud, plan, allow_unverified=True)
    return Counter({each.host: len(each.stranded) for each in found})
