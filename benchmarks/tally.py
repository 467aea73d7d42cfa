"""What a list of moves makes of a day of load, worked out with none of the replay's code."""

import copy
import csv
from collections import defaultdict
from datetime import datetime, timedelta

import numpy as np

from benchmarks.environments import BenchError

_ROUNDING = 1e-9  # Points.
_HOUR = timedelta(hours=1)


class DayOfLoad:
    """Each distinct timestamp is one sample. A guest without a value adds no load to it."""

    def __init__(self, snapshot, path, hours=None):
        """With `hours`, only the end of the file counts."""
        flavors = {flavor.name: flavor for flavor in snapshot.flavors}
        self._hosts, self._guests = snapshot.hosts, snapshot.instances
        self._flavors = [flavors[guest.flavor] for guest in self._guests]
        self._column = {guest.id: column for column, guest in enumerate(self._guests)}
        running = np.array([guest.state != "stopped" for guest in self._guests])
        vcpus = running * [flavor.vcpus for flavor in self._flavors]
        try:
            self._loads = {_moment(time): cpu * vcpus for time, cpu in self._read(path).items()}
        except (OSError, ValueError, IndexError, csv.Error) as error:
            raise BenchError(
                f"{path}: {error}. Expected a plain CSV file with the columns timestamp "
                "(ISO 8601, with an offset), instance (an id) and cpu_percent."
            ) from None
        if hours:
            start = max(self._loads) - hours * _HOUR
            self._loads = {time: loads for time, loads in self._loads.items() if time > start}

    def placed_as(self, snapshot):
        """The same load on another snapshot, which differs only in where the guests are."""
        other = copy.copy(self)
        other._guests = snapshot.instances
        return other

    def _read(self, path):
        percents = defaultdict(lambda: np.zeros(len(self._guests)))
        with open(path, newline="", encoding="utf-8-sig") as file:
            rows = filter(None, csv.reader(file))
            header = next(rows, [])
            time, guest, cpu = map(header.index, ("timestamp", "instance", "cpu_percent"))
            for row in rows:
                if row[cpu] and row[guest] in self._column:
                    percents[row[time]][self._column[row[guest]]] = float(row[cpu])
        if not percents:
            raise ValueError("no row is about a guest of the snapshot")
        return percents

    def tally(self, moves, threshold):
        """A sample is counted before the moves that were made at it."""
        number = {host.name: at for at, host in enumerate(self._hosts)}
        place = np.array([number[guest.host] for guest in self._guests])
        room = [(threshold + _ROUNDING) * h.vcpus if h.in_service else np.inf for h in self._hosts]
        due, last_moved, times_hot = defaultdict(list), {}, np.zeros(len(room), dtype=int)
        ram_copied_mb = moved_again = excess = 0
        cores = np.array([max(host.vcpus, 1) for host in self._hosts])
        for move in moves:
            due[_moment(move["at"])].append(move)
        if strays := due.keys() - self._loads.keys():
            raise BenchError(f"a move was made at {min(strays)}, when there is no sample")
        for time in sorted(self._loads):
            over = np.bincount(place, self._loads[time], len(room)) - room
            times_hot += over > 0
            excess += (np.maximum(over, 0) / cores).sum()
            for move in due[time]:
                guest = self._column[move["instance"]]
                if place[guest] != number[move["source"]]:
                    raise BenchError(f"{move['instance']} is not on {move['source']} at {time}")
                place[guest] = number[move["destination"]]
                ram_copied_mb += self._flavors[guest].ram_mb
                moved_again += guest in last_moved and time - last_moved[guest] <= _HOUR
                last_moved[guest] = time
        return {
            "overload": int(times_hot.sum()),
            "excess": round(float(excess), 2),
            "hosts_ever_hot": int(np.count_nonzero(times_hot)),
            "moves": len(moves),
            "ram_copied_mb": ram_copied_mb,
            "moved_again": moved_again,
        }

    def confirm(self, replay):
        """Our own tally of a replay file's moves. Raises BenchError if the file's differs."""
        (run,) = replay["runs"]
        found = self.tally(replay["moves"], run["threshold"])
        pairs = {
            "overload": (run["balanced"]["overload"], found["overload"]),
            "overload with no move": (
                run["untouched"]["overload"],
                self.tally([], run["threshold"])["overload"],
            ),
            "excess": (run["balanced"]["excess"], found["excess"]),
            "moves": (run["move_count"], found["moves"]),
            "RAM copied": (run["ram_copied_mb"], found["ram_copied_mb"]),
            "moved again": (run["moved_again"], found["moved_again"]),
        }
        for what, (said, counted) in pairs.items():
            if abs(said - counted) > 0.05:  # The excess is rounded.
                raise BenchError(f"{what}: trimtab says {said:,}, but the files give {counted:,}")
        return found


def _moment(text):
    if (time := datetime.fromisoformat(text)).tzinfo is None:
        raise ValueError(f"the time {text} has no offset")
    return time
