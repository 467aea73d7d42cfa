"""What `trimtab apply` does around the applier: log in, lock, ask, and mind the signals."""

import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from trimtab.applier.checks.load_check import Measure
from trimtab.applier.job import Job
from trimtab.applier.journal_file import FileJournal, cloud_lock, journal_path, left_in_flight, utf8
from trimtab.cli.apply_output import TextOutput
from trimtab.cli.inputs import Inputs
from trimtab.cli.output import note, progress_line
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.watchdog import within
from trimtab.cloud.protocol import Clock, Cloud, SystemClock
from trimtab.config.paths import as_paths
from trimtab.errors import InputError
from trimtab.formats.files import read_plan, stray_fields
from trimtab.metrics.measuring import measured
from trimtab.planner.tasks import tasks_of
from trimtab.text import listed, no_progress


def apply_plan(
    path: Path, inputs: Inputs, output: TextOutput, *, yes: bool, dry_run: bool, allow_old: bool
) -> bool:
    """Apply a plan file, and return whether the run succeeded."""
    plan, settings = read_plan(path), inputs.settings
    try:
        tasks_of(plan, settings.applier.weight)  # A bad plan needs no login.
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    cloud, clock = open_cloud(inputs)
    connection = cloud.connection if isinstance(cloud, RealCloud) else None
    journal = FileJournal(
        journal_path(settings.applier.journal_dir, cloud.identity, plan),
        user=connection.user_name if connection else None,
        plan=utf8(str(path.absolute())),
        strategy=plan.strategy,
    )
    with nullcontext() if dry_run else cloud_lock(cloud.identity):
        measure, watchdog = (
            _measure(inputs, connection),
            connection.watchdog if connection else None,
        )
        job = Job(plan, cloud, clock, journal, settings, output.event, allow_old, measure, watchdog)
        if inputs.metrics:
            job.try_metrics(listed(as_paths(inputs.metrics)))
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
                outcomes = job.dry_run()
        elif must_ask and not agrees("Apply it?"):
            note("Nothing was changed.")
            return False
        else:
            with stopping_on_signals(job.interrupt), output.progress_bar():
                outcomes = job.run()
        output.summary(job, outcomes, dry_run)
    return job.succeeded(outcomes)


def open_cloud(inputs: Inputs) -> tuple[Cloud, Clock]:
    with progress_line() as progress:

        def log_in() -> Cloud:
            settings = inputs.settings
            return RealCloud(inputs.connect(progress), settings.cloud.parallel_requests, settings)

        return within(inputs.settings.applier.max_wait, "the cloud", log_in), SystemClock()


def _measure(inputs: Inputs, connection: Connection | None) -> Measure:
    return lambda snapshot, wanted: measured(
        snapshot, wanted, inputs.settings, inputs.metrics, connection, no_progress
    )


def agrees(question: str) -> bool:
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.buffer.readline() if sys.stdin else b""):
        note("")
        raise InputError("there is nobody to answer the question; give --yes")
    return answer.strip().lower() in (b"y", b"yes")


@contextmanager
def stopping_on_signals(interrupt: Callable[[], None]) -> Iterator[None]:
    received = []

    def stop(number: int, _frame: object) -> None:
        interrupt()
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
