"""`trimtab evacuate`."""

from typing import Annotated

from typer import Argument, Option

from trimtab.cli import options
from trimtab.cli.drain import snapshot_and_hosts
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab evacuate --os-cloud prod node-004 -o evacuate.json",
    "trimtab evacuate outage.json aggregate:rack-2 --zone east",
)


def evacuate(
    words: Annotated[
        list[str],
        Argument(
            metavar="[SNAPSHOT] HOST...",
            help="A snapshot file, unless you read a cloud. Then the dead hosts.",
        ),
    ],
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    include_error: Annotated[
        bool, Option("--include-error", help="Evacuate guests in ERROR too. Nova starts them.")
    ] = False,
    allow_unverified: options.AllowUnverified = False,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    zones: options.Zones = None,
    aggregates: options.Aggregates = None,
    exclusions: options.Exclusions = None,
    scope: options.ScopeFile = None,
    output: options.PlanOutput = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Plan where the guests of dead hosts restart. Nothing is moved.

    Each host must be down and marked as forced down, which is your word that its power is off.
    A guest loses what was on its local disks, unless the hosts share their storage.
    """
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths, progress_line
    from trimtab.cli.planning import deliver, scope_from
    from trimtab.maintenance.evacuation import plan_evacuation

    file, hosts = snapshot_and_hosts(words, cloud, "evacuate")
    inputs = Inputs(file, cloud, region, nova_conf, config)
    chosen = scope_from(scope, zones, aggregates, exclusions)
    check_output_paths(output, html, scope, *inputs.files)
    with progress_line() as progress:
        snapshot = inputs.read(None, progress)
        progress("planning")
        plan = plan_evacuation(
            snapshot,
            hosts,
            scope=chosen,
            allow_unverified=allow_unverified,
            include_error=include_error,
        )
    deliver(snapshot, plan, output, html, style, everything)
