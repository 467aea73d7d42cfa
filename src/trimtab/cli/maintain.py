"""`trimtab maintain`."""

from typing import Annotated, Literal

from typer import Argument, Exit, Option

from trimtab.cli import options
from trimtab.cli.drain import snapshot_and_hosts, with_reason
from trimtab.cli.options import Format
from trimtab.errors import InputError

EXAMPLES = options.examples(
    "trimtab maintain --os-cloud prod zone:east --batch 4 --dry-run",
    "trimtab maintain --os-cloud prod 'node-00*' --batch 4 --hook ./patch.sh",
)
_LONGEST = 10**6  # Seconds.
_SET_BY_MAINTAIN = (
    *("maintenance_node", "backup_node", "must_be_up", "wave_size"),
    *("finished", "to_enable", "pending", "staying"),
)


def _seconds(flag: str, least: int, words: str) -> object:
    return Option(flag, metavar="SECONDS", min=least, max=_LONGEST, help=words)


def maintain(
    words: Annotated[
        list[str],
        Argument(
            metavar="[SNAPSHOT] HOST...",
            help="Names, patterns, aggregate:NAME or zone:NAME. A snapshot is for --dry-run.",
        ),
    ],
    hook: Annotated[
        str | None,
        Option(
            "--hook",
            metavar="COMMAND",
            help="Run this for each drained host. The host's name is in $TRIMTAB_HOST.",
        ),
    ] = None,
    check: Annotated[
        str | None,
        Option(
            "--check",
            metavar="COMMAND",
            help="Run this once the host is back. If it fails, the host stays disabled.",
        ),
    ] = None,
    batch: Annotated[
        int,
        Option(
            "--batch",
            metavar="N",
            min=1,
            max=10**6,
            help="Patch at most this many hosts at a time.",
        ),
    ] = 1,
    on_blocked: Annotated[
        Literal["skip", "stop"],
        Option(
            "--on-blocked",
            help="If Nova cannot move a guest: skip its host, or stop the guest during the hook.",
        ),
    ] = "skip",
    reason: options.Reason = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Show the batches; change nothing.")] = False,
    hook_timeout: Annotated[
        int, _seconds("--hook-timeout", 1, "Kill a hook or a check that runs longer than this.")
    ] = 3600,
    settle: Annotated[
        int, _seconds("--settle", 0, "How long to wait after the hook for the reboot to begin.")
    ] = 90,
    return_timeout: Annotated[
        int,
        _seconds(
            "--return-timeout", 1, "How long to wait after --settle for nova-compute to come back."
        ),
    ] = 1800,
    allow_leaks: Annotated[
        bool,
        Option(
            "--allow-leaks",
            help="Patch a host even if Placement has allocations there for guests that "
            "Nova does not list.",
        ),
    ] = False,
    resume: Annotated[
        bool, Option("--resume", help="Carry on an unfinished run, even if it is old.")
    ] = False,
    start_over: Annotated[
        bool, Option("--start-over", help="Patch again what an unfinished run has patched.")
    ] = False,
    harmless_hook: Annotated[
        bool,
        Option(
            "--harmless-hook",
            help="In a sandbox, confirm that the hook and the check touch no real host.",
        ),
    ] = False,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    parameters: options.ParameterList = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    exclusions: options.Exclusions = None,
    scope: options.ScopeFile = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Take hosts through maintenance: disable, drain, run a hook, wait, check and enable.

    The exit status is 0 only if every host is patched, and no guest is left stopped. Ctrl-C starts
    nothing new and waits. If a run stops or is killed, the same command carries on.
    """
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.maintain_output import JsonOutput, TextOutput
    from trimtab.cli.maintain_run import Flags, maintain_hosts
    from trimtab.cli.planning import parameters_from, scope_from
    from trimtab.maintenance.batches import BatchRules
    from trimtab.rolling.context import Order
    from trimtab.rolling.resuming import Earlier
    from trimtab.strategies.evacuate.batch import BatchDrain, BatchParameters
    from trimtab.strategies.parameters import parse_values

    snapshot, selectors = snapshot_and_hosts(words, cloud, "maintain")
    _check_commands(hook, check, dry_run)
    if snapshot and not dry_run:
        raise InputError(f"{snapshot}: a snapshot serves only for --dry-run")
    if resume and start_over:
        raise InputError("give --resume or --start-over, not both")
    inputs = Inputs(snapshot, cloud, region, nova_conf, config)
    given = with_reason(parameters_from(parameters), reason)
    parse_values(BatchParameters, given, "maintain", hidden=_SET_BY_MAINTAIN)
    within, added = scope_from(scope, None, None, exclusions), inputs.settings.filters_for
    rules = BatchRules(
        batch, on_blocked == "stop", allow_leaks, given, within, added(BatchDrain.name)
    )
    rules.typed()  # Parameters that conflict are refused before the login.
    order = Order(selectors, hook or "", rules, check, settle, return_timeout)
    earlier: Earlier = "resume" if resume else "start_over" if start_over else None
    flags = Flags(yes, dry_run, hook_timeout, harmless_hook, earlier)
    output = (JsonOutput if style is Format.JSON else TextOutput)(everything)
    raise Exit(0 if maintain_hosts(order, inputs, flags, output) else 1)


def _check_commands(hook: str | None, check: str | None, dry_run: bool) -> None:
    from trimtab.rolling.hooks import why_cannot_start

    if hook is None and not dry_run:
        raise InputError("give --hook COMMAND, which patches one host; or --dry-run")
    for flag, command in (("--hook", hook), ("--check", check)):
        if command is not None and not command.strip():  # As from a variable that is not set.
            raise InputError(f"{flag}: the command is empty")
        if command and (why := why_cannot_start(command)):  # Before a batch is drained for it.
            raise InputError(f"{flag}: {why}")
