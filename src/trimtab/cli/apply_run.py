"""What `trimtab apply` does around the applier: log in, lock, ask, and mind the signals."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from trimtab.applier.job import Job
from trimtab.applier.journal_file import FileJournal, cloud_lock, journal_path, left_in_flight
from trimtab.applier.outcomes import succeeded
from trimtab.cli.apply_output import TextOutput
from trimtab.cli.inputs import Inputs
from trimtab.cli.output import note, progress_line
from trimtab.cloud.protocol import Clock, Cloud, SystemClock
from trimtab.errors import InputError
from trimtab.model.files import read_plan, stray_fields
from trimtab.planner.tasks import tasks_of


def apply_plan(
    path: Path, inputs: Inputs, output: TextOutput, *, yes: bool, dry_run: bool, allow_old: bool
) -> bool:
    """Whether every action is done or was already so."""
    plan, settings = read_plan(path), inputs.settings
    try:
        tasks_of(plan, settings.applier.weight)  # A bad plan needs no login.
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    cloud, clock = open_cloud(inputs)
    journal = FileJournal(journal_path(settings.applier.journal_dir, cloud.identity, plan))
    with nullcontext() if dry_run else cloud_lock(cloud.identity):
        job = Job(plan, cloud, clock, journal, settings, output.event, allow_old)
        job.warnings += stray_fields(path)
        job.warnings += [
            f"A run of another plan left actions in flight ({other}). Apply that plan again to "
            "finish them: this run confirms none of its cold moves."
            for other in left_in_flight(journal.path)
        ]
        must_ask = bool(job.tasks) and not (yes or dry_run)
        output.intentions(job, cloud.identity, journal.path, must_ask)
        if dry_run:
            with progress_line() as progress:
                progress("checking")
                outcomes = job.rehearse()
        elif must_ask and not _agrees():
            note("Nothing was changed.")
            return False
        else:
            with _stopping_on_signals(job):
                outcomes = job.run() if job.tasks else {}
        output.summary(job, outcomes, dry_run)
    return succeeded(outcomes)


def open_cloud(inputs: Inputs) -> tuple[Cloud, Clock]:
    with progress_line() as progress:
        connection = inputs.connect(progress)
        from trimtab.cloud.real import RealCloud

        return RealCloud(connection, inputs.settings.cloud.parallel_requests), SystemClock()


def _agrees() -> bool:
    print("Apply it? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.buffer.readline() if sys.stdin else b""):
        note("")
        raise InputError("there is nobody to answer the question; give --yes")
    return answer.strip().lower() in (b"y", b"yes")


@contextmanager
def _stopping_on_signals(job: Job) -> Iterator[None]:
    received = []

    def stop(number: int, _frame: object) -> None:
        job.interrupt()
        if number != signal.SIGHUP:  # A closing terminal may send several.
            received.append(number)
            if len(received) == 2:
                raise KeyboardInterrupt

    # Under nohup, or in a script's background, some are meant to be ignored.
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    heeded = [each for each in numbers if signal.getsignal(each) is not signal.SIG_IGN]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
