"""`trimtab apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab apply plan.json --os-cloud prod --dry-run", "trimtab apply plan.json --os-cloud prod"
)


def apply(
    plan: Annotated[Path, Argument(metavar="PLAN", help="A plan file.")],
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    yes: Annotated[bool, Option("--yes", "-y", help="Do not ask first.")] = False,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Check each action; change nothing.")
    ] = False,
    allow_old: Annotated[
        bool,
        Option(
            "--allow-old", help="Apply the plan even if it is older than [applier] max_plan_age."
        ),
    ] = False,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    metrics: options.Metrics = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Carry a plan out, checking each move just before it.

    The exit status is 0 only if the cloud is then as the plan meant it to be: after a drain, the
    hosts are empty. Ctrl-C starts nothing new and waits. If a run is cut short, the same command
    finishes it.
    """
    from trimtab.cli.apply_output import JsonOutput, TextOutput
    from trimtab.cli.apply_run import apply_plan
    from trimtab.cli.inputs import Inputs

    inputs = Inputs(cloud=cloud, region=region, nova_conf=nova_conf, config=config, metrics=metrics)
    output = (JsonOutput if style is Format.JSON else TextOutput)(everything)
    succeeded = apply_plan(plan, inputs, output, yes=yes, dry_run=dry_run, allow_old=allow_old)
    raise Exit(0 if succeeded else 1)
