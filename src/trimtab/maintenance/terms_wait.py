"""Find when tenants' terms next allow a batch of `maintain`."""

import math
from datetime import UTC, datetime
from typing import NamedTuple

from msgspec.structs import replace

from trimtab.maintenance.batches import BatchPlanner, BatchRules, Standing
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Snapshot
from trimtab.tenants.hours import local_time
from trimtab.tenants.planning import PlannedTerms

_MOST_TIMES_TRIED = 20  # Each is a search for a batch.


class TermsWait(NamedTuple):
    """A wait after which a batch can be drained."""

    until: datetime
    seconds: float
    in_words: str  # Its end, in a tenant's time zone.


def wait_for_terms(snapshot: Snapshot, rules: BatchRules, standing: Standing) -> TermsWait | None:
    """For a cloud that has no batch now. None if waiting would not give it one."""

    def has_batch(cloud: Snapshot) -> bool:
        return BatchPlanner(cloud, rules, standing).next_batch(set()) is not None

    if not snapshot.terms or rules.typed().ignore_terms:
        return None
    if not has_batch(replace(snapshot, terms=())):
        return None
    cluster, waiting = Cluster(snapshot), set(standing.waiting)
    terms = PlannedTerms(cluster, snapshot.terms)
    own = [[*host.guests.values()] for host in cluster.hosts if host.name in waiting]
    # A held guest of another host may have to make room.
    others = [[guest] for guest in snapshot.instances if guest.host not in waiting]
    now = terms.ledger.now
    for sets in (own, others):
        times = {terms.all_free_at(guests): guests for guests in sets}
        for at in sorted(at for at in times if now < at < math.inf)[:_MOST_TIMES_TRIED]:
            until = datetime.fromtimestamp(math.ceil(at), UTC)
            if has_batch(replace(snapshot, taken_at=until)):
                held = (g for g in times[at] if terms.hold(g) or terms.index.daily(g))
                guest = next(held, None) or next(g for g in times[at] if terms.index.of(g))
                words = local_time(terms.index.of(guest)[0], at)
                return TermsWait(until, until.timestamp() - now, words)
    return None
