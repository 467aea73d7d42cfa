"""What `trimtab maintain` does around its loop: log in, lock, select the hosts, and ask."""

from contextlib import ExitStack
from dataclasses import replace
from typing import NamedTuple

from trimtab.applier.journal_file import cloud_lock, maintenance_folder, maintenance_lock
from trimtab.cli.apply_run import agrees, open_cloud, stopping_on_signals
from trimtab.cli.inputs import Inputs
from trimtab.cli.maintain_output import TextOutput
from trimtab.cli.output import note, progress_line
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import Connection
from trimtab.cloud.client.watchdog import within
from trimtab.cloud.reading.disclosure import read_disclosure
from trimtab.errors import InputError
from trimtab.maintenance.batches import Standing
from trimtab.maintenance.forecast import forecast
from trimtab.model.cluster import Cluster
from trimtab.model.host_selector import select_hosts
from trimtab.model.scope import Selection
from trimtab.model.snapshot import Snapshot
from trimtab.rolling.context import Context, Order
from trimtab.rolling.hooks import ShellHooks
from trimtab.rolling.resuming import Earlier, take_over
from trimtab.rolling.run import MaintenanceRun, standing_of
from trimtab.rolling.state import FileStore
from trimtab.strategies.evacuate.batch import BatchDrain
from trimtab.text import Progress, no_progress


class Flags(NamedTuple):
    """The flags that concern the command, and not its loop."""

    yes: bool
    dry_run: bool
    hook_timeout: float
    harmless_hook: bool
    earlier: Earlier


def maintain_hosts(order: Order, inputs: Inputs, flags: Flags, output: TextOutput) -> bool:
    """Whether every host is patched, or would be. The order's hosts are still selectors."""
    settings, wanted = inputs.settings, BatchDrain.metrics_wanted(order.rules.typed())

    def read(progress: Progress = no_progress) -> Snapshot:
        return within(settings.applier.max_wait, "the cloud", lambda: inputs.read(wanted, progress))

    if inputs.snapshot_file:
        order = _with_hosts(order, snapshot := read())
        output.intentions(order, snapshot.warnings)
        return _show_forecast(snapshot, order, Standing(order.hosts), output, dry_run=True)
    cloud, clock = open_cloud(inputs)
    connection = cloud.connection if isinstance(cloud, RealCloud) else None
    notices = [] if flags.dry_run else _about_a_sandbox(connection, flags.harmless_hook)
    folder = maintenance_folder(settings.applier.journal_dir, cloud.identity)
    with ExitStack() as held:
        lock = None
        if not flags.dry_run:
            held.enter_context(maintenance_lock(cloud.identity))
            lock = held.enter_context(cloud_lock(cloud.identity))
        with progress_line() as progress:
            order = _with_hosts(order, snapshot := read(progress))
        hooks, store = ShellHooks(folder, flags.hook_timeout), FileStore(folder)
        context = Context(order, cloud, clock, settings, hooks, store, output.event)
        if order.hook:
            notices += take_over(context.state, order, snapshot, flags.earlier)
        output.intentions(order, [*notices, *snapshot.warnings], cloud.identity)
        if flags.dry_run:
            return _show_forecast(snapshot, order, standing_of(context), output, dry_run=True)
        if not flags.yes:
            _show_forecast(snapshot, order, standing_of(context), output, dry_run=False)
            if not agrees("Start?"):
                note("Nothing was changed.")
                return False
        run = MaintenanceRun(context, read, connection.watchdog if connection else None, lock)
        with stopping_on_signals(run.interrupt), output.progress_bar(context):
            report = run.run()
        output.report(report, folder)
        if (
            report.succeeded
        ):  # Last, so that a run that is killed before its report repeats nothing.
            run.forget()
    return report.succeeded


def _with_hosts(order: Order, snapshot: Snapshot) -> Order:
    in_scope = Selection(order.rules.scope, Cluster(snapshot)).hosts
    if not (hosts := [name for name in select_hosts(snapshot, order.hosts) if name in in_scope]):
        raise InputError("the scope leaves out every host that is named")
    return replace(order, hosts=hosts)


def _show_forecast(
    snapshot: Snapshot, order: Order, standing: Standing, output: TextOutput, *, dry_run: bool
) -> bool:
    with progress_line() as progress:
        planned = forecast(snapshot, order.rules, standing, progress)
    output.forecast(order, planned, dry_run=dry_run)
    return not planned.left_out


def _about_a_sandbox(connection: Connection | None, is_harmless: bool) -> list[str]:
    """A sandbox's hosts have the names of real ones, which are not drained."""
    if is_harmless or not (connection and (told := read_disclosure(connection))):
        return []
    danger = "the hook and the check really run, on this machine"
    if told.is_copy:
        raise InputError(
            f"this sandbox has the host names of a real cloud, and {danger}. They could reboot a "
            "real host that has guests. Use commands that reach no host, and give --harmless-hook"
        )
    return [f"This is a sandbox, but {danger}."]
