"""What Prometheus stores of a steady guest, for any intervals of polling and scraping."""

import math
import random
from typing import NamedTuple

USUAL_POLLS = (10, 15, 20, 30, 45, 60, 90, 100, 120, 150, 180, 200, 240, 300, 600)


class Site(NamedTuple):
    """Seconds. With no `poll`, each scrape reads the hypervisor itself."""

    poll: int | None
    scrape: int

    @classmethod
    def drawn(cls, draw, any_poll=False):
        """With intervals that operators choose, or else with any whole number of seconds."""
        poll = draw.randint(10, 600) if any_poll else draw.choice(USUAL_POLLS)
        return cls(poll, draw.choice([10, 15, 20, 30, 45, 60]))

    def counts(self, draw: random.Random, cores, start, end, paused_until=-math.inf):
        """The CPU seconds on one host, where the domain exists from `start` to `end`."""
        scrapes_from = start + draw.uniform(0, self.scrape)
        polls_from = start + draw.uniform(0, self.poll or 0)
        points = []
        for number in range(math.ceil((end - scrapes_from) / self.scrape)):
            read_at = at = round(scrapes_from + number * self.scrape, 3)
            if self.poll:
                read_at = polls_from + (at - polls_from) // self.poll * self.poll
            if read_at >= start:
                running = max(read_at - max(start, paused_until), 0)
                points.append((at, cores * running + 0.01 * (read_at - start - running)))
        return points

    def moving(self, draw, cores, start, moved_at, end):
        """The counts on its source and on its destination, with a copy of up to 15 minutes."""
        copy = draw.uniform(5, 900)
        return (
            self.counts(draw, cores, start, moved_at),
            self.counts(draw, cores, moved_at - copy, end, paused_until=moved_at),
        )
