"""`trimtab explain`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab explain cloud.json web-17",
    "trimtab explain cloud.json web-17 node-004",
    "trimtab explain cloud.json web-17 -p cross_zones=true",
)


class MigrationKind(StrEnum):
    """The values of `--migration-type`."""

    LIVE = "live"
    COLD = "cold"


def explain(
    snapshot: Annotated[
        Path,
        Argument(
            metavar="SNAPSHOT", help="A snapshot file, or the uuid of one of the service's plans."
        ),
    ],
    instance: Annotated[str, Argument(metavar="INSTANCE", help="A guest's id or unique name.")],
    host: Annotated[
        str | None, Argument(metavar="HOST", help="Say why it may or may not go there.")
    ] = None,
    kind: Annotated[
        MigrationKind | None,
        Option("--migration-type", help="By default live, or cold if it is stopped."),
    ] = None,
    parameter: Annotated[
        list[str] | None,
        Option(
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
            help="A strategy's parameter that lifts a rule, such as cross_zones=true. Repeatable.",
        ),
    ] = None,
    allow_unverified: options.AllowUnverified = False,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Say where a guest may go, and why not elsewhere."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.kept import snapshot_of_plan
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.cli.planning import parameters_from
    from trimtab.errors import InputError
    from trimtab.queries import explain as query
    from trimtab.report.explanation import explanation_json, write_explanation
    from trimtab.text import did_you_mean

    parameters = parameters_from(parameter)
    with progress_line() as progress:
        inputs = Inputs(snapshot, nova_conf=nova_conf, config=config)
        cloud = snapshot_of_plan(inputs) or inputs.read(None, progress)
        names = [each.name for each in cloud.hosts]
        if host is not None and host not in names:
            raise InputError(f"there is no host {host!r}.{did_you_mean(host, names)}")
        found = query.explain(
            cloud,
            instance,
            migration_type=None
            if kind is None
            else "cold"
            if kind is MigrationKind.COLD
            else "live",
            allow_unverified=allow_unverified,
            parameters=parameters,
        )
    if style is Format.JSON:
        print_json(explanation_json(found))
        return
    page = new_page(everything)
    write_explanation(page, found, host)
    print(page)
