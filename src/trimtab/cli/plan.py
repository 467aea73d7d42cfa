"""`trimtab plan`."""

from typing import Annotated

from typer import Option

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab plan cloud.json -p threshold=40 -o plan.json --html plan.html",
    "trimtab plan --os-cloud prod --nova-conf nova.conf --zone east",
)


def plan(
    snapshot: options.OptionalSnapshotFile = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    strategy: Annotated[
        str, Option("--strategy", "-s", metavar="NAME", help="See `trimtab strategies`.")
    ] = "workload_balance",
    parameters: options.ParameterList = None,
    metrics: options.Metrics = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    zones: options.Zones = None,
    aggregates: options.Aggregates = None,
    exclusions: options.Exclusions = None,
    scope: options.ScopeFile = None,
    time_limit: options.TimeLimit = None,
    output: options.PlanOutput = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Plan migrations that Nova will accept. Nothing is moved."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths
    from trimtab.cli.planning import deliver, parameters_from, plan_for, scope_from

    inputs = Inputs(snapshot, cloud, region, nova_conf, config, metrics)
    check_output_paths(output, html, scope, *inputs.files)
    chosen = scope_from(scope, zones, aggregates, exclusions)
    state, made = plan_for(inputs, strategy, parameters_from(parameters), chosen, time_limit)
    deliver(state, made, output, html, style, everything)
