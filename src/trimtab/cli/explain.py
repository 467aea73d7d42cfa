"""`trimtab explain`."""

import os
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from trimtab.cli import options
from trimtab.cli.options import Format

if TYPE_CHECKING:
    from trimtab.cli.inputs import Inputs

EXAMPLES = options.examples(
    "trimtab explain cloud.json web-679",
    "trimtab explain cloud.json web-679 node-004",
    "trimtab explain --os-cloud prod web-679 node-004",
    "trimtab explain cloud.json web-679 -p cross_zones=true",
)


class MigrationKind(StrEnum):
    """The values of `--migration-type`."""

    LIVE = "live"
    COLD = "cold"


def explain(
    snapshot: Annotated[
        Path | None,
        Argument(
            metavar="SNAPSHOT", help="A snapshot file, or the uuid of one of the service's plans."
        ),
    ] = None,
    instance: Annotated[
        str | None, Argument(metavar="INSTANCE", help="A guest's id or unique name.")
    ] = None,
    host: Annotated[
        str | None,
        Argument(metavar="HOST", help="Say why the guest may or may not move to this host."),
    ] = None,
    kind: Annotated[
        MigrationKind | None,
        Option("--migration-type", help="By default live, or cold if the guest is stopped."),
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
    os_cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Say where a guest may go, and why not elsewhere.

    With a cloud, leave out SNAPSHOT.
    """
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.kept import snapshot_of_plan
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.cli.planning import parameters_from
    from trimtab.errors import InputError
    from trimtab.queries import explain as query
    from trimtab.report.explanation import explanation_json, write_explanation
    from trimtab.text import did_you_mean

    parameters = parameters_from(parameter)
    inputs = Inputs(snapshot, os_cloud, region, nova_conf, config)
    if snapshot and host is None and _starts_with_a_guest(inputs, is_alone=instance is None):
        inputs.snapshot_file, instance, host = None, str(snapshot), instance
    if instance is None:
        raise InputError("name a guest, as in `trimtab explain cloud.json web-17`")
    with progress_line() as progress:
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


def _starts_with_a_guest(inputs: "Inputs", *, is_alone: bool) -> bool:
    """With OS_* variables alone, the first word is a guest unless it can be a file or a plan."""
    from trimtab.cli.inputs import is_cloud_in_environment
    from trimtab.cli.kept import may_name_a_plan

    first = str(inputs.snapshot_file)
    if inputs.cloud:
        return not (first.endswith(".json") and os.path.exists(first))
    is_file = first.endswith(".json") or os.sep in first or os.path.exists(first)
    return is_cloud_in_environment() and not is_file and (is_alone or not may_name_a_plan(inputs))
