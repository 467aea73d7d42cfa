"""What the differential tests share."""

import random

import msgspec

from tests.referee.odd_rules import ODD_RULES
from tests.support.random_clouds import RULES, random_cloud
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.snapshot import Snapshot


def mixed_cloud(seed, hosts=8, guests=40):
    """Every other cloud has an odd rule. Each rule comes round in turn, with up to two more."""
    rng = random.Random(seed)
    table = ODD_RULES if seed % 2 else RULES
    others = rng.sample(RULES, rng.randint(0, 2))
    rules = dict.fromkeys([*others, table[seed // 2 % len(table)]])
    return random_cloud(seed, hosts, guests, rules)


def manager_of(cloud, **rules):
    """The referee lets through what it cannot verify, so by default this does too."""
    cluster = Cluster(msgspec.convert(cloud, Snapshot))
    return FilterManager(cluster, Rules(**{"allow_unverified": True, **rules}))


def codes(refusals):
    return {refusal.rule for refusal in refusals}
