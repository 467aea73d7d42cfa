"""One page about a replay: the history with trimtab, and without."""

from trimtab.model.replay import Replay, Run
from trimtab.report.html.about import cloud_name, filter_names, settings
from trimtab.report.html.charts import Timeline
from trimtab.report.html.environment import render
from trimtab.report.html.loads import metric_label
from trimtab.report.html.moves import moves_table
from trimtab.report.html.verdict import Verdict
from trimtab.text import counted


def replay_page(replay: Replay) -> str:
    label = metric_label(replay.metric) or "load"
    runs = replay.runs if replay.times else []
    html = render(
        "replay.html",
        replay=replay,
        runs=runs,
        label=label,
        verdict=_verdict(runs[0], label) if runs else Verdict("plain", "Replay", "No samples."),
        cloud=cloud_name(replay.cloud),
        timeline=Timeline(replay.times) if runs else None,
        parameters=settings(replay.parameters),
        filters=filter_names(replay.rules),
        change=_change,
        moves_table=moves_table,
    )
    return str(html)


def _verdict(run: Run, label: str) -> Verdict:
    limit, moves = f"{run.threshold:g}% {label}", counted(run.move_count, "move")
    untouched, left = run.untouched.overload, run.balanced.overload
    if not untouched and not left:
        extra = f", yet trimtab would have made {moves}" * bool(run.move_count)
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
