"""What a page says first. A plan's own words lead only if the snapshot bears them out."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from trimtab.errors import InputError
from trimtab.load.host_loads import CloudLoad, HostLoads, combined
from trimtab.load.measures import METRICS
from trimtab.load.thresholds import stated_loads
from trimtab.model.plan import HostLoad, Plan
from trimtab.model.snapshot import Snapshot, in_utc
from trimtab.planner.effects import host_of, net_moves, with_evacuations_as_moves
from trimtab.planner.verify import Rejection
from trimtab.queries.check import check_plan, require_well_formed
from trimtab.report.html.environment import moment
from trimtab.report.html.faults import Fault, with_faults
from trimtab.text import counted, listed

Tone = Literal["good", "caution", "bad", "plain"]

_SAME_LOAD, _MOST_LOAD = 0.01, 1e9  # Points.
_MISFITS = ("unknown_instance", "unknown_host", "wrong_source")
_OUTCOMES: dict[str | None, tuple[Tone, str]] = {
    "nothing_to_do": ("good", "Nothing to do"),
    "solved": ("good", "Solved"),
    "partial": ("caution", "Partly solved"),
    "blocked": ("caution", "Blocked"),
}


class Verdict(NamedTuple):
    """The badge and the sentences with which a page opens."""

    tone: Tone
    badge: str
    sentence: str
    detail: str = ""


class PlanReview(NamedTuple):
    """The result of checking a plan against a snapshot, with the load to show."""

    verdict: Verdict
    load: CloudLoad
    rejections: tuple[Rejection, ...] = ()
    is_borne_out: bool = True  # Or else what the plan says of itself is not to be repeated as fact.


def review_cloud(load: CloudLoad) -> PlanReview:
    now, detail = load.before, "No plan was given: this is the cloud as it stands."
    if not now.serving:
        return PlanReview(Verdict("caution", "No plan", "No host is in service.", detail), load)
    if now.hottest.percent is None and not now.over:
        sentence = f"No host's {load.label} load is known."
    elif load.threshold is None:
        sentence = f"The busiest host is at {now.hottest.figure} {load.label}."
    elif now.over:
        verb = "is" if now.over == 1 else "are"
        sentence = f"{now.over:,} of {counted(now.serving, 'host')} {verb} over {load.limits}."
    else:
        sentence = f"No host is {'known to be ' if now.doubtful else ''}over {load.limits}."
    tone: Tone = "caution" if now.over or now.doubtful else "plain"
    return PlanReview(Verdict(tone, "No plan", sentence, detail + _unknowns(load)), load)


def review_new_plan(plan: Plan, load: CloudLoad) -> PlanReview:
    """For a plan that was made from the load's snapshot, and so has been checked against it."""
    tone, badge = _OUTCOMES.get(plan.outcome, ("plain", "Plan"))
    moves = counted(len(plan.moves), "move")
    whole = plan.summary or f"The plan has {moves} and {counted(len(plan.actions), 'action')}."
    sentence, rest = first_sentence(whole)
    details = [rest]
    if plan.moves:
        details += [plan.quality or "", "Every move passes the rules, step by step."]
    if tone == "good" and load.limits and (load.after.over or load.after.doubtful):
        tone = "caution"
    if loose := sum(action.action_type == "migrate" for action in plan.actions):
        details.append(
            f"It leaves {counted(loose, 'migration')} to Nova's scheduler, which the figures "
            "below leave out."
        )
    detail = " ".join(filter(None, details)) + _unknowns(load)
    return PlanReview(Verdict(tone, badge, sentence, detail.strip()), load)


def review_plan(snapshot: Snapshot, plan: Plan, load: CloudLoad) -> PlanReview:
    """For a plan from anywhere. Raises InputError if its rules cannot be checked."""
    rejections = tuple(check_plan(snapshot, plan))
    if fault := _fault(snapshot, plan, rejections):
        unchanged = load.with_hosts(lambda it: [h._replace(after=h.before) for h in it.hosts])
        loads = [replace(each, has_after=False, freed=None) for each in unchanged.by_metric]
        detail = f"{_other_snapshot(snapshot, plan)} The load below is the snapshot's, unchanged."
        verdict = Verdict("bad", "Do not apply", fault, detail.strip())
        return PlanReview(verdict, combined(loads), rejections, False)
    legal = "No move breaks a rule in this snapshot. " if plan.moves else ""
    own_figures = "The figures below are this snapshot's, with the moves as they stand."
    same_start = all(_starts_alike(plan, each) for each in load.by_metric)
    if dates := _other_snapshot(snapshot, plan):
        badge, sentence = "Plan again", "The plan was made from another snapshot."
        detail = f"{dates} {legal}{own_figures}"
    elif any(_was_edited(plan, each, same_start) for each in load.by_metric):
        badge, sentence = "Edited", "The plan's moves no longer match its own summary."
        detail = legal + own_figures
    elif not same_start:
        badge, sentence = "Other load", "The plan was made with other load than this snapshot's."
        if plan.loads:
            load = load.with_hosts(lambda each: _by_the_plan(plan, each))
            own_figures = (
                f"The figures below are the plan's, which has them for "
                f"{counted(len(plan.loads), 'host')} only."
            )
        detail = f"{legal}{own_figures} If it was made with --metrics, give report the same file."
    else:
        return review_new_plan(plan, load)
    return PlanReview(Verdict("caution", badge, sentence, detail), load, is_borne_out=False)


def cut_short(verdict: Verdict, shortfall: str) -> Verdict:
    """Of a plan that is not carried out in full, which solves less than it says."""
    detail = f"{shortfall} {verdict.detail}".rstrip()
    return Verdict("caution", "Incomplete", f"Planned: {verdict.sentence}", detail)


def failed(verdict: Verdict, failure: str) -> Verdict:
    """Of a plan that ran and failed. `failure` says why."""
    return Verdict("bad", "Failed", "The plan failed.", f"{failure} Planned: {verdict.sentence}")


def beside_faults(verdict: Verdict, faults: Sequence[Fault]) -> Verdict:
    if not faults or verdict.tone == "bad":
        return verdict
    badge = "Needs attention" if verdict.badge == "Nothing to do" else verdict.badge
    return Verdict("caution", badge, with_faults(verdict.sentence, faults), verdict.detail)


def first_sentence(text: str) -> tuple[str, str]:
    """And the rest."""
    sentence, stop, rest = text.partition(". ")
    return sentence + stop.strip(), rest


def _fault(snapshot: Snapshot, plan: Plan, rejections: tuple[Rejection, ...]) -> str | None:
    if plan.cloud and snapshot.cloud and plan.cloud.id != snapshot.cloud.id:
        return "The plan was made for another cloud than this snapshot's."
    if count := len(rejections):
        moves = with_evacuations_as_moves(plan).moves
        share = f"{count:,} of the plan's {counted(len(moves), 'move')}"
        if all(each.refusals[0].rule in _MISFITS for each in rejections):
            return f"{share} {'does' if count == 1 else 'do'} not fit this snapshot."
        return f"{share} {'breaks' if count == 1 else 'break'} a rule."
    named = {*filter(None, map(host_of, plan.actions)), *(each.host for each in plan.loads)}
    if strangers := sorted(named - {host.name for host in snapshot.hosts}):
        return f"The plan names hosts that this snapshot lacks: {listed(strangers, 3)}."
    try:
        require_well_formed(plan)
    except InputError as error:
        return f"The plan cannot be applied: {str(error).removesuffix('.')}."
    return None


def _other_snapshot(snapshot: Snapshot, plan: Plan) -> str:
    ours, theirs = snapshot.taken_at, plan.snapshot_taken_at
    if not ours or not theirs or in_utc(ours) == in_utc(theirs):
        return ""
    order = "an older" if in_utc(theirs) < in_utc(ours) else "a newer"
    return f"The plan comes from {order} snapshot, of {moment(theirs)}; this is of {moment(ours)}."


def _starts_alike(plan: Plan, load: CloudLoad) -> bool:
    stated = {each.host: each.before for each in _stated(plan, load)}
    # A plan with a threshold lists every host that it found hot.
    return all(
        abs(stated[host.name] - (host.before.percent or 0)) <= _SAME_LOAD
        if host.name in stated
        else not (plan.metric and host.before.is_over(load.threshold))
        for host in load.hosts
    )


def _was_edited(plan: Plan, load: CloudLoad, same_start: bool) -> bool:
    if plan.efficacy.get("instance_migrations_count", len(plan.moves)) != len(plan.moves):
        return True
    stated = {each.host: each.after for each in _stated(plan, load)}
    ends = {host for move in net_moves(plan.moves) for host in (move.source, move.destination)}
    if stated and ends - stated.keys():
        return True
    return same_start and any(
        abs(stated[host.name] - (host.after.percent or 0)) > _SAME_LOAD
        for host in load.hosts
        if host.name in stated
    )


def _by_the_plan(plan: Plan, load: CloudLoad) -> list[HostLoads]:
    """Two measurements do not mix, so the hosts that the plan does not list are unknown."""
    usable = (
        e for e in _stated(plan, load) if all(0 <= n <= _MOST_LOAD for n in (e.before, e.after))
    )
    stated, hosts = {each.host: each for each in usable}, []
    for host in load.hosts:
        own = stated.get(host.name)
        before = host.before._replace(percent=own.before if own else None, unmeasured=0)
        after = host.after._replace(percent=own.after if own else None, unmeasured=0)
        hosts.append(host._replace(before=before, after=after))
    return hosts


def _stated(plan: Plan, load: CloudLoad) -> list[HostLoad]:
    """If the page cannot show the plan's metric, `loads` still shows that the two differ."""
    return stated_loads(plan, load.metric) if plan.metric in METRICS else plan.loads


def _unknowns(load: CloudLoad) -> str:
    count = load.after.doubtful
    return f" The load of {counted(count, 'host')} is unknown, wholly or in part." if count else ""
