"""A replay as text."""

from trimtab.load.thresholds import metric_label, thresholds_text
from trimtab.model.replay import HostHistory, Recommendation, Replay, Run
from trimtab.report.page import Page
from trimtab.text import counted, listed

_HEADER = ("threshold", "overload", "doing nothing", "moves", "RAM copied", "moved again")
_EXCESS_HEADER = ("threshold", "excess", "doing nothing")


def limits(replay: Replay, run: Run) -> str:
    """Such as `60% CPU or 85% RAM`."""
    pairs = ((replay.metric, run.threshold), *run.other_thresholds.items())
    return thresholds_text((metric_label(name) or "load", most) for name, most in pairs)


def brief_limits(replay: Replay, run: Run) -> str:
    """The same, but a lone metric is not named."""
    return limits(replay, run) if run.other_thresholds else f"{run.threshold:g}%"


def excess_figure(history: HostHistory) -> str:
    if history.excess is None:
        return "unknown"
    return f"{history.excess:,.{0 if history.excess >= 10 else 1}f}"


def conditions(replay: Replay) -> list[str]:
    """Sentences on the limits that the moves were made under."""
    found = []
    if rules := replay.automation:
        found.append(
            f"The service's limits apply: at most {counted(rules.max_moves, 'move')} in a plan, "
            f"and a cooldown of at least {rules.cooldown:,} s."
        )
        if rules.windows:
            found.append(f"Moves start only in {listed(rules.windows)} ({rules.timezone}).")
    if replay.timed_moves:
        found.append("Each move takes the time that its size implies.")
    return found


def _write_recommendation(page: Page, found: Recommendation) -> None:
    page.paragraph(found.summary)
    if found.commands:
        page.heading("To set up that automation:")
        for command in found.commands:
            page.command(command)
    page.heading("Thresholds that were tried")
    rows = [
        (f"{each.threshold:g}", "too many" if each.moves_a_day is None else f"{each.moves_a_day:g}")
        for each in found.trials
    ]
    page.table(("threshold", "moves a day"), rows)
    page.gap()


def write_replay(page: Page, replay: Replay) -> None:
    if replay.recommendation:
        _write_recommendation(page, replay.recommendation)
    page.paragraph(" ".join([replay.summary or "", *conditions(replay)]))
    first, last = replay.times[0], replay.times[-1]
    audits = f"at most every {replay.interval:,g} s" if replay.interval else "at every sample"
    page.heading(
        f"{counted(replay.hosts, 'host')}, from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} "
        f"UTC, with an audit {audits}"
    )
    rows = [
        (
            brief_limits(replay, run),
            f"{run.balanced.overload:,}",
            f"{run.untouched.overload:,}",
            f"{run.move_count:,}",
            f"{run.ram_copied_mb / 1024:,.0f} GiB",
            f"{run.moved_again:,}",
        )
        for run in replay.runs
    ]
    page.table(_HEADER, rows)
    which = "any" if any(run.other_thresholds for run in replay.runs) else "the"
    page.heading(
        f"Overload is the number of host samples over {which} threshold. For example, 2 hosts that "
        'are over for 3 samples count as 6. "Doing nothing" is the same number without trimtab. '
        '"Moved again" counts the moves that come within an hour of the same guest\'s last move.'
    )
    excesses = [
        (brief_limits(replay, run), excess_figure(run.balanced), excess_figure(run.untouched))
        for run in replay.runs
    ]
    page.heading(
        f"Excess is the sum of the percentage points over {which} threshold, for all host samples."
    )
    page.table(_EXCESS_HEADER, excesses)
    stuck = [
        f"At {brief_limits(replay, run)}: {run.beyond_help:,} of the {run.balanced.overload:,}."
        for run in replay.runs
        if run.beyond_help
    ]
    page.bullets("Overload for which the audit found no move (`trimtab plan` says why)", stuck)
    page.bullets("Warnings", replay.warnings)
