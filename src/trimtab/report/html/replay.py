"""One page about a replay: the history with trimtab, and without."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from markupsafe import Markup

from trimtab.load.cloud_load import cloud_load
from trimtab.load.host_loads import CloudLoad
from trimtab.load.thresholds import metric_label
from trimtab.model.plan import Plan
from trimtab.model.replay import Replay, Run
from trimtab.model.scope import Scope
from trimtab.model.snapshot import Snapshot
from trimtab.report.html.about import cloud_name, filter_names, scope_text, settings
from trimtab.report.html.charts import Timeline
from trimtab.report.html.environment import render
from trimtab.report.html.faults import alert_faults, load_faults
from trimtab.report.html.guests import guests_table
from trimtab.report.html.listing import Column, listing
from trimtab.report.html.moves import moves_table
from trimtab.report.html.verdict import Verdict, beside_faults
from trimtab.report.replay import brief_limits, conditions, limits
from trimtab.text import counted

_ROOM, _BYTES_FOR_GUESTS = 3_700_000, 2_500_000  # Of a page of 5 MB.
_HOSTS_SHOWN = 20
_HOSTS = (
    Column("Host", "name"),
    Column("State", "state"),
    Column("Moves from it", "figure"),
    Column("Moves to it", "figure"),
)


class _Peaks(NamedTuple):
    """The busiest host's load in one metric, at each sample."""

    label: str
    threshold: float
    untouched: list[float]
    balanced: list[float]


def replay_page(
    replay: Replay, snapshot: Snapshot | None = None, scope: Scope | None = None
) -> str:
    """The snapshot and the scope are those of the replay, which does not keep them."""
    label = metric_label(replay.metric) or "load"
    runs = replay.runs if replay.times else []
    load = cloud_load(snapshot, Plan(moves=[], scope=scope)) if snapshot else None
    faults = alert_faults(replay.alerts, load_faults(load) if load else [])
    guests = _guests_table(replay, snapshot) if snapshot else ""
    if runs and (runs[0].balanced.hosts_in_use or runs[0].balanced.deviation):
        verdict = Verdict("plain", "Replay", replay.summary or "")  # Overload was not its goal.
    elif len(runs) > 1:
        verdict = _comparison(replay, label)
    else:
        verdict = _verdict(replay, runs[0]) if runs else Verdict("plain", "Replay", "No samples.")
    html = render(
        "replay.html",
        replay=replay,
        runs=runs,
        limits=partial(limits, replay),
        brief_limits=partial(brief_limits, replay),
        peaks=_peaks(runs[0], label) if runs else [],
        verdict=beside_faults(verdict, faults),
        faults=faults,
        scope_text=scope_text(scope) if snapshot else f"{counted(replay.hosts, 'host')}.",
        cloud=cloud_name(replay.cloud),
        timeline=Timeline(replay.times) if runs else None,
        most_hot=max(
            (n for r in runs for n in r.untouched.hot_hosts + r.balanced.hot_hosts), default=0
        ),
        parameters=settings(replay.parameters | _thresholds(runs)),
        filters=filter_names(replay.rules),
        change=_change,
        conditions=" ".join(conditions(replay)),
        moves=moves_table(replay.moves, packed_bytes=_ROOM - len(guests)),
        hosts=_hosts_table(replay, load) if load else None,
        guests=guests,
    )
    return str(html)


def _peaks(run: Run, label: str) -> list[_Peaks]:
    untouched, balanced = run.untouched.other_hottest, run.balanced.other_hottest
    return [
        _Peaks(label, run.threshold, run.untouched.hottest, run.balanced.hottest),
        *(
            _Peaks(metric_label(name) or name, most, untouched[name], balanced[name])
            for name, most in run.other_thresholds.items()
        ),
    ]


def _thresholds(runs: Sequence[Run]) -> dict[str, str]:
    """The replay keeps the parameters of its first run only."""
    return {"threshold": ",".join(f"{run.threshold:g}" for run in runs)} if len(runs) > 1 else {}


def _hosts_table(replay: Replay, load: CloudLoad) -> Markup:
    leaving = Counter(move.source for move in replay.moves)
    arriving = Counter(move.destination for move in replay.moves)
    rows = [
        (host.name, host.before.state, f"{leaving[host.name]:,}", f"{arriving[host.name]:,}")
        for host in sorted(load.hosts, key=lambda host: -leaving[host.name] - arriving[host.name])
    ]
    return listing("hosts", _HOSTS, rows, shown=_HOSTS_SHOWN, always_search=False)


def _guests_table(replay: Replay, snapshot: Snapshot) -> Markup:
    moved = {move.instance for move in replay.moves}
    staying = (guest for guest in snapshot.instances if guest.id not in moved)
    return guests_table("guests that do not move", staying, (), _BYTES_FOR_GUESTS)


def _comparison(replay: Replay, label: str) -> Verdict:
    """No threshold is called the best, since each counts overload in its own way."""
    ranked = sorted(replay.runs, key=lambda run: run.threshold)
    low, high = (f"{run.threshold:g}%" for run in (ranked[0], ranked[-1]))
    sentence = f"{len(ranked)} thresholds compared, from {low} to {high} {label}."
    detail = " ".join(_verdict(replay, run).sentence for run in (ranked[0], ranked[-1]))
    return Verdict("plain", "Replay", sentence, detail)


def _verdict(replay: Replay, run: Run) -> Verdict:
    limit, moves = limits(replay, run), counted(run.move_count, "move")
    untouched, left = run.untouched.overload, run.balanced.overload
    if not untouched and not left:
        extra = f", yet trimtab would have made {moves}" if run.move_count else ""
        return Verdict("plain", "Replay", f"No host was seen over {limit}{extra}.")
    if not run.move_count:
        sentence = f"Hosts were over {limit}, and trimtab would have moved nothing."
    elif left < untouched:
        sentence = f"{moves} would have cut the time over {limit} by {_share(left, untouched)}."
        return Verdict("good", "Replay", sentence)
    else:
        effect = "not have cut" if left == untouched else "have lengthened"
        sentence = f"{moves} would {effect} the time over {limit}."
    return Verdict("caution", "Replay", sentence)


def _change(run: Run) -> str:
    untouched, left = run.untouched.overload, run.balanced.overload
    if left == untouched:
        return "no change"
    return f"{_share(left, untouched)} less" if left < untouched else f"{left - untouched:,} more"


def _share(left: int, untouched: int) -> str:
    """Rounded down, so that 100% means that nothing is left."""
    share = 100 * (untouched - left) // untouched
    return f"{share}%" if share else "under 1%"
