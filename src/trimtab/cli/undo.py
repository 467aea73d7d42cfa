"""`trimtab undo`."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

EXAMPLES = options.examples(
    "trimtab undo --os-cloud prod drain.json -o back.json", "trimtab undo now.json drain.json"
)


def undo(
    files: Annotated[
        list[Path],
        Argument(
            metavar="[SNAPSHOT] PLAN",
            help="A snapshot of the cloud as it is now, unless you read the cloud. Then "
            "the plan that ran.",
        ),
    ],
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    output: options.PlanOutput = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Plan the way back from a plan. Nothing is moved.

    It enables the hosts that the plan disabled, and returns the guests that can return.
    """
    from msgspec.structs import replace

    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths, progress_line
    from trimtab.cli.planning import deliver
    from trimtab.config.overlay import ASSUMED_FILTERS_WARNING, carried_over
    from trimtab.formats.files import read_plan
    from trimtab.maintenance.undo import plan_undo

    if len(files) > 2:
        raise InputError("give one plan, and at most one snapshot before it")
    inputs = Inputs(files[0] if len(files) == 2 else None, cloud, region, nova_conf, config)
    check_output_paths(output, html, files[-1], *inputs.files)
    plan = read_plan(files[-1])
    with progress_line() as progress:
        snapshot = inputs.read(None, progress)
        if not inputs.snapshot_file and plan.rules.scheduler:  # No API shows the cloud's filters.
            known = replace(snapshot, scheduler=plan.rules.scheduler, warnings=plan.warnings)
            warnings = [each for each in snapshot.warnings if each != ASSUMED_FILTERS_WARNING]
            snapshot = replace(snapshot, warnings=warnings)
            snapshot = carried_over(snapshot, known, inputs.settings, nova_conf)
        back = plan_undo(snapshot, plan, progress)
    deliver(snapshot, back, output, html, style, everything)
