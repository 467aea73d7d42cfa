"""A source's samples over a long time, to be shown to audits one moment after another."""

import math
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

import numpy as np

from trimtab.errors import NoSamplesError
from trimtab.filters.feasible_hosts import Mask
from trimtab.load.measures import BY_READING
from trimtab.load.profiles import HOUR, MOST_HOURS, PROFILED, HourlyLoads
from trimtab.metrics.csv_file.source import CsvFile
from trimtab.metrics.hourly import hourly_means, last_whole_hour, profiled, read_hours
from trimtab.metrics.readings import Floats, Indexes, Metric, Request, Source
from trimtab.metrics.series import Moment, Series, history_for, usage_column
from trimtab.metrics.usage import guests_of, metrics_read, remarks
from trimtab.model.snapshot import Snapshot
from trimtab.strategies.base import MetricsWanted
from trimtab.text import Progress, counted


class Round(NamedTuple):
    """One sample of the cloud: guests may report at different times within it, but only once."""

    after: float
    end: float


class Recording:
    """The samples of the time to replay, in rounds. The first metric that is needed sets them."""

    def __init__(
        self,
        snapshot: Snapshot,
        source: Source,
        wanted: MetricsWanted,
        end: float | None,
        span: float,
        progress: Progress,
    ) -> None:
        """Raises InputError, or MetricsError if there is nothing to replay."""
        guests, self._wanted = guests_of(snapshot), wanted
        if not guests:
            raise NoSamplesError("the snapshot has no guest, so there is nothing to replay")
        self._first = wanted.needs[0]
        now, length = time.time(), span + history_for(wanted.sustained, wanted.period)
        if isinstance(source, CsvFile):  # It ends where it ends, whatever is asked.
            request = Request(guests, now, math.inf, wanted.granularity, wanted.needs, progress)
        else:
            until = min(end or now, now)
            request = Request(guests, until, length, wanted.granularity, wanted.needs, progress)
        readings = source.read(request)
        self.series = {
            name: Series(BY_READING[name], readings.samples.get(name), snapshot)
            for name in metrics_read(readings, wanted.needs)
        }
        self._lag = readings.lag
        whole = {n: Moment(series, readings.end, 0, math.inf) for n, series in self.series.items()}
        self.warnings = remarks(source, readings, whole, guests, wanted.needs)
        last = end or readings.end
        self.rounds = [each for each in self._rounds() if last - span < each.end <= last]
        if not self.rounds:
            times = self.series[self._first].samples.time
            raise NoSamplesError(
                f"{source.name} has no sample in the time to replay. Those that were read are "
                f"from {_in_words(times[0])} to {_in_words(times[-1])}."
            )
        gaps = np.diff([each.end for each in self.rounds])
        self.spacing = float(np.median(gaps)) if len(gaps) else wanted.granularity  # Seconds.
        self.warnings += self._silences(source, last - span, min(last, now))
        if len(self.rounds) == 1:
            self.warnings.append("One sample cannot show a gain: moves take effect after it.")
        self.hourly: dict[Metric, HourlyLoads] = {}
        if wanted.profiles:
            self.warnings += self._read_hourly(snapshot, source, request)
        self._stopped = np.array([guest.state == "stopped" for guest in snapshot.instances])

    def loads(self, metric: Metric, sample: Round) -> Floats:
        """Each guest's share of its host's load. NaN if it did not report."""
        series = self.series[metric]
        found = np.full(series.count, np.nan)
        some = series.between(*sample)
        if not len(some.guest):  # A further metric may be sampled less often than the first.
            some = series.between(sample.end - self._wanted.period - self._lag, sample.end)
        found[some.guest] = some.value
        return np.where(self._stopped, 0.0, found * series.weights)

    def seen_at(self, end: float, hosts: Indexes) -> "UsageColumns":
        """What an audit would have been told then, with the guests on these hosts."""
        moments = {
            metric: Moment(series, end, self._lag, self._wanted.period)
            for metric, series in self.series.items()
        }
        lowest = {}
        for metric in self._wanted.needs if self._wanted.sustained else ():
            field = f"lowest_{BY_READING[metric].lowest_field}"
            lowest[field] = moments[metric].lowest_loads(self._wanted.sustained, hosts)
        return UsageColumns(moments, self._stopped, lowest)

    def profiles_at(self, end: float) -> dict[str, HourlyLoads]:
        """By metric, what the guests' profiles would have held then."""
        until = last_whole_hour(end, self._lag)
        return {PROFILED[metric]: loads.as_of(until) for metric, loads in self.hourly.items()}

    def _read_hourly(self, snapshot: Snapshot, source: Source, request: Request) -> list[str]:
        """The hours of the replay and of the weeks before it. Returns warnings."""
        first, until = (last_whole_hour(self.rounds[at].end, self._lag) for at in (0, -1))
        since = unread_until = first - MOST_HOURS
        if math.isfinite(request.span):  # Only so much was read, so the rest is read by the hour.
            unread_until = max(since, min(first, math.ceil((request.now - request.span) / HOUR)))
        for metric in profiled(self._wanted.needs):
            series = self.series[metric]
            self.hourly[metric] = HourlyLoads.unknown(series.count, since, until)
            self.hourly[metric].fill(hourly_means(series, unread_until, until))
        return read_hours(source, request, snapshot, self.hourly, range(since, unread_until))

    def _silences(self, source: Source, start: float, end: float) -> list[str]:
        """Stores drop old samples, and collectors stop, without a word."""
        ends = [each.end for each in self.rounds]
        marks = np.array([start if math.isfinite(start) else ends[0], *ends, end])
        lengths = np.diff(marks)
        if not (count := int((lengths > 3 * self.spacing + self._lag).sum())):
            return []
        longest = int(lengths.argmax())
        others = f", nor in {counted(count - 1, 'other period')}" if count > 1 else ""
        return [
            f"{source.name} has no sample between {_in_words(marks[longest])} and "
            f"{_in_words(marks[longest + 1])}{others}. That time is not replayed."
        ]

    def _rounds(self) -> Iterator[Round]:
        """A round ends when a guest reports again, so later samples change no earlier round."""
        guest, times, _ = self.series[self._first].samples
        starts = np.flatnonzero(np.diff(times, prepend=-math.inf)).tolist()
        last_round = np.full(self.series[self._first].count, -1)
        number, after = 0, -math.inf
        for first, last in zip(starts, [*starts[1:], len(times)], strict=True):
            if (last_round[guest[first:last]] == number).any():
                yield Round(after, times.item(first - 1))
                number, after = number + 1, times.item(first - 1)
            last_round[guest[first:last]] = number
        yield Round(after, times.item(-1))


class UsageColumns(dict[str, Floats]):
    """The fields of `Usage` as columns, each worked out only if an audit asks for it."""

    def __init__(
        self, moments: Mapping[Metric, Moment], stopped: Mask, known: Mapping[str, Floats]
    ) -> None:
        super().__init__(known)
        self._moments, self._stopped = moments, stopped

    def __missing__(self, field: str) -> Floats:
        is_mean = any(field == each.series.kind.field for each in self._moments.values())
        column = usage_column(field, self._moments.values())
        self[field] = np.where(self._stopped, 0.0 if is_mean else np.nan, column)
        return self[field]


def _in_words(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
