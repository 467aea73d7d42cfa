"""Leaving out the guests that are sure of a place changes no answer."""

from collections import Counter
from random import Random

import numpy as np

from trimtab.demo.generate import generate_cloud
from trimtab.failover.restarts import Failover
from trimtab.model.cluster import Cluster


def test_the_same_guests_are_stranded_as_when_every_guest_is_placed():
    seen = Counter()
    for seed in range(6):
        rng, cluster = Random(seed), Cluster(generate_cloud(40, seed, plain=seed < 2, tied=0.1))
        failover = Failover(cluster)
        for share in (0, 0.6, 0.9):
            failover.look(closed=np.array([rng.random() < share for _ in cluster.hosts]))
            for host in range(len(cluster.hosts)):
                stranded = failover.stranded(host)
                assert stranded == failover.restart(host).stranded, (seed, share, host)
                seen[bool(stranded)] += 1
    assert min(seen[True], seen[False]) > 100
