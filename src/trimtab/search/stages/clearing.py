"""Clear room on one host after another, always on the host where that costs least."""

import heapq
import math

from trimtab.search.context import Search
from trimtab.search.moves.pruning import prune
from trimtab.search.objective import TOLERANCE


def clear_cheapest_first(search: Search) -> None:
    """A host is first ranked by the goal's estimate, and then by what a trial really cost."""
    state, goal, objective = search.state, search.goal, search.objective
    queue = [(goal.clearing_price(host), host) for host in goal.hosts_to_clear()]
    heapq.heapify(queue)
    while queue and goal.value() > TOLERANCE and state.may_add_move() and not search.out_of_time():
        expected, host = heapq.heappop(queue)
        mark, before = state.mark(), objective.score()
        for guest in goal.departures(host):
            search.single.send_tightly(guest, goal)
        prune(state, objective, [host])
        after = objective.score()
        if (gain := before.undone - after.undone) <= TOLERANCE:
            state.undo(mark)
            continue
        price = (after.cost - before.cost) / gain
        if queue and price > max(expected, queue[0][0]) + TOLERANCE:
            state.undo(mark)
        else:
            search.placement.packed.update(state.departures[host])
            price = goal.clearing_price(host)
        if price < math.inf:
            heapq.heappush(queue, (price, host))
