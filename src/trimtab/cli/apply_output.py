"""What `trimtab apply` prints: text, or one JSON event a line."""

import os
import sys
from collections import Counter
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from trimtab.applier.job import Job
from trimtab.applier.outcomes import SUCCESSES, Event, Outcome, Status
from trimtab.applier.verification.review import Review
from trimtab.cli.output import new_page
from trimtab.cli.terminal import EventLog, emit, write_bytes
from trimtab.model.snapshot import CloudIdentity
from trimtab.report.estimate import estimate_text
from trimtab.report.page import Page, Tone
from trimtab.report.plan import write_unresolved
from trimtab.text import counted, listed, split_numbered

_SHOWN = 40  # Actions, before the question.
_UNWRAPPED = 10_000  # Columns. A command must stay on one line.
_ALERTS = {"down": "is down, and has guests.", "overloaded": "is overloaded."}
_WORDS: dict[Status, str] = {
    "done": "done",
    "already": "needed no change",
    "skipped": "skipped",
    "failed": "failed",
    "not_started": "not started",
    "in_flight": "still in flight",
}
_TONES: dict[Status, Tone] = {
    "done": "good",
    "already": "good",
    "skipped": "warning",
    "failed": "bad",
    "not_started": "warning",
    "in_flight": "warning",
}
_DRY_WORDS: dict[Status, str] = {
    **_WORDS,
    "done": "would run",
    "skipped": "would be skipped",
    "failed": "would fail",
}


class TextOutput:
    """The printer of a run's plan, events and summary as text."""

    def __init__(self, everything: bool) -> None:
        self._everything = everything
        self._total = self._ended = 0
        self._labels: dict[str, str] = {}  # An action's id, with its guest.
        self._log = EventLog()

    def intentions(self, job: Job, cloud: CloudIdentity, journal: Path, must_ask: bool) -> None:
        self._total = len(job.tasks)
        self._labels = {
            task.id: f"{task.id} ({task.inputs.resource_name or task.inputs.resource_id})"
            for task in job.tasks
            if task.subject and task.subject[0] == "guest"
        }
        emit(f"{self._listing(new_page(self._everything), job, cloud)}\n")

    def progress_bar(self) -> AbstractContextManager[None]:
        return self._log.with_bar("Actions ended:", self._total)

    def event(self, event: Event) -> None:
        words = [
            f"{event.at:%H:%M:%S}",
        ]
        if event.action:
            words.append(self._label(event.action))
        if event.status:
            self._ended += 1
            if event.status == "not_started":  # There may be thousands. The summary has them.
                return
            words.append(f"{_WORDS[event.status]} ({self._ended} of {self._total})")
        elif event.event != "progress":
            words.append(event.event)
        line = "  ".join(words)
        if event.message:
            line += f"{'  ' if event.event == 'progress' else ': '}{event.message}"
        self._log.show(line, _TONES[event.status] if event.status else None, self._ended)

    def _label(self, action: str) -> str:
        return self._labels.get(action, action)

    def summary(self, job: Job, outcomes: dict[str, Outcome], dry_run: bool) -> None:
        page = new_page(self._everything)
        if outcomes:
            self._write_actions(page, job, outcomes, dry_run)
        pages = (page, _recovery(outcomes), *_review_pages(job.review, dry_run, self._everything))
        if text := "\n\n".join(filter(None, map(str, pages))):
            emit(f"\n{text}" if outcomes and not dry_run else text)

    def _write_actions(
        self, page: Page, job: Job, outcomes: dict[str, Outcome], dry_run: bool
    ) -> None:
        words = _DRY_WORDS if dry_run else _WORDS
        tasks = {task.id: task for task in job.tasks}
        for status, word in words.items():
            lines = [
                f"{ident} ({tasks[ident].inputs}): {outcome.reason}"
                for ident, outcome in outcomes.items()
                if outcome.status == status and status not in SUCCESSES
            ]
            if lines:
                page.heading(word.capitalize(), _TONES[status])
            most = _SHOWN if status == "not_started" else len(lines)
            for line in page.first(lines, most):
                page.bullet_with_list(*split_numbered(line))
            page.rest(len(lines), most)
        paused = [
            f"{self._label(ident)}: {each.reason}"
            for ident, each in outcomes.items()
            if each.paused_seconds
        ]
        page.bullets("Guests that were paused", paused, len(paused))
        picks = [
            f"{self._label(ident)}: {outcome.destination}"
            for ident, outcome in outcomes.items()
            if dry_run and outcome.status == "done" and outcome.destination
            if not getattr(tasks[ident].inputs, "destination_node", None)
        ]
        page.bullets("Destinations that trimtab would choose now", picks)
        counts = Counter(outcome.status for outcome in outcomes.values())
        parts = (f"{counts[status]:,} {word}" for status, word in words.items() if status in counts)
        tone: Tone = "good" if job.succeeded(outcomes) else "bad"
        page.heading(f"{counted(len(outcomes), 'action')}: {', '.join(parts)}.", tone)
        if dry_run:
            page.paragraph("This was a dry run: nothing was changed.")
        elif counts["in_flight"]:
            page.paragraph(
                "Nova continues the actions that are in flight. "
                "Run the same command again to follow them to their end."
            )

    def _listing(self, page: Page, job: Job, cloud: CloudIdentity) -> Page:
        if not job.tasks:
            is_all_clear = not (job.aim.hosts or job.plan.unresolved or job.plan.alerts)
            page.paragraph(
                "The plan has nothing to do." if is_all_clear else "The plan has no action."
            )
            return page
        page.paragraph(f"{counted(len(job.tasks), 'action')} for {cloud_name(cloud)}:")
        for task in page.first(job.tasks, _SHOWN):
            page.paragraph(f"{task.id}  {task.inputs}", "  ", "      ")
        page.rest(len(job.tasks), _SHOWN)
        if job.plan.estimate and not job.earlier:
            page.heading(estimate_text(job.plan.estimate))
        if disruptive := sum(task.interrupts_guest for task in job.tasks):
            page.heading(f"{counted(disruptive, 'action')} may shut a running guest down.")
        if earlier := job.earlier:
            ended, in_flight = len(earlier.outcomes), len(earlier.intents)
            page.heading(f"This finishes an earlier run: {ended} ended, {in_flight} in flight.")
        page.bullets("Warnings", job.warnings)
        return page


class JsonOutput(TextOutput):
    """The printer of a run's plan, events and summary as JSON lines."""

    def intentions(self, job: Job, cloud: CloudIdentity, journal: Path, must_ask: bool) -> None:
        actions = [
            {"id": t.id, "action_type": t.kind, "input_parameters": t.inputs, "parents": t.parents}
            for t in job.tasks
        ]
        about = {"cloud": cloud, "journal": str(journal), "resumes": job.earlier is not None}
        content = {"warnings": job.warnings, "actions": actions, "estimate": job.plan.estimate}
        emit_json({"event": "plan", **about, **content})
        if must_ask:
            page = new_page(self._everything, colour=False)
            print(self._listing(page, job, cloud), file=sys.stderr)

    def progress_bar(self) -> AbstractContextManager[None]:
        return nullcontext()

    def event(self, event: Event) -> None:
        emit_json(event)

    def summary(self, job: Job, outcomes: dict[str, Outcome], dry_run: bool) -> None:
        about = {"succeeded": job.succeeded(outcomes), "dry_run": dry_run}
        review = msgspec.structs.asdict(job.review)
        emit_json({"event": "summary", **about, **review, "results": outcomes})


def _recovery(outcomes: dict[str, Outcome]) -> Page:
    page = Page(_UNWRAPPED)
    if commands := [each.recovery_command for each in outcomes.values() if each.recovery_command]:
        page.heading("To clear the ERROR of the guests that still run:")
        for command in commands:
            page.paragraph(command, "  ")
    return page


def _review_pages(review: Review, dry_run: bool, everything: bool) -> tuple[Page, Page, Page]:
    """The verdict comes last, where the operator looks."""
    page, commands, verdict = new_page(everything), Page(_UNWRAPPED), new_page(everything)
    write_unresolved(page, review.unresolved)
    alerts = [f"{alert.host} {_ALERTS[alert.kind]}" for alert in review.alerts]
    page.bullets("Hosts that needed attention when the plan was made", alerts)
    page.bullets("Notes", review.notes)
    again = "would be enabled again" if dry_run else "were enabled again"
    page.bullets(f"Hosts that are not empty, and {again}", review.enabled_again)
    if hosts := review.disabled_hosts:
        page.heading(f"Hosts that {'would stay' if dry_run else 'stay'} disabled")
        for host in hosts:
            page.paragraph(str(host), "  - ", "    ")
    if own := {host.host: host.enable_command for host in hosts if host.enable_command}:
        commands.heading(f"To enable {'them' if len(own) == len(hosts) else listed(own)}:")
        for command in own.values():
            commands.paragraph(command, "  ")
    if review.faults:
        title = "The plan would not reach its aim" if dry_run else "The plan did not reach its aim"
        verdict.bullets(title, review.faults, len(review.faults), "bad")
    elif review.empty_hosts:
        verb = "would be" if dry_run else "is" if len(review.empty_hosts) == 1 else "are"
        verdict.heading(f"{', '.join(review.empty_hosts)} {verb} empty.", "good")
    return page, commands, verdict


def cloud_name(cloud: CloudIdentity) -> str:
    name = f"cloud {cloud.name}"
    if cloud.name == "envvars":
        name = f"the cloud at {urlsplit(os.environ.get('OS_AUTH_URL', '')).hostname}"
    return name + (f", region {cloud.region}" if cloud.region else "")


def emit_json(value: object) -> None:
    write_bytes(msgspec.json.encode(value) + b"\n")
