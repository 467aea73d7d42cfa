"""`trimtab report`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from trimtab.cli import options
from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.model.plan import Plan
    from trimtab.strategies.base import MetricsWanted

EXAMPLES = options.examples(
    "trimtab report cloud.json plan.json -o plan.html",
    "trimtab report cloud.json -p threshold=60 -o cloud.html",
)
_PARAMETERS = ("threshold", "thresholds", "metrics", "period", "granularity")


def report(
    snapshot: options.SnapshotFile,
    output: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The page to write.")],
    plan: Annotated[Path | None, Argument(metavar="PLAN", help="A plan file.")] = None,
    parameters: Annotated[
        list[str] | None,
        Option(
            "--parameter",
            "-p",
            metavar="NAME=VALUE",
            help="Set threshold, thresholds, metrics, period or granularity, if no plan "
            "gives them. Repeatable.",
        ),
    ] = None,
    metrics: options.Metrics = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
) -> None:
    """Write a web page about a cloud, and a plan for it.

    The plan is checked against the snapshot. If it breaks a rule or is for another cloud, the
    page says so and the exit status is 1.
    """
    from msgspec.structs import replace

    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_path, new_page, progress_line
    from trimtab.cli.planning import parameters_from
    from trimtab.formats.files import read_plan, replace_file, stray_fields
    from trimtab.report.html.report import report_page
    from trimtab.strategies.balance.parameters import BalanceParameters
    from trimtab.strategies.balance.workload_balance import WorkloadBalance
    from trimtab.strategies.parameters import parse_parameters
    from trimtab.text import did_you_mean

    inputs = Inputs(snapshot, nova_conf=nova_conf, config=config, metrics=metrics)
    check_output_path(output, plan, *inputs.files)
    given, document = parameters_from(parameters), read_plan(plan) if plan else None
    if plan and document:
        document = replace(document, warnings=document.warnings + stray_fields(plan))
    if others := given.keys() - set(_PARAMETERS):
        hint = did_you_mean(min(others), _PARAMETERS)
        raise InputError(f"-p {min(others)}: a report takes {', '.join(_PARAMETERS)}.{hint}")
    if given and document and document.metric:
        raise InputError(f"-p {min(given)}: {plan} has its own parameters, which the page shows")
    view = parse_parameters(BalanceParameters, given, "report")
    wanted = WorkloadBalance.metrics_wanted(view)
    if metrics and document and document.metric and document.strategy:
        wanted = _wanted_by(document, document.strategy)
    with progress_line() as progress:
        cloud = inputs.read(wanted, progress)
        progress("drawing the page")
        measured = any(guest.usage.cpu_percent is not None for guest in cloud.instances)
        # With no plan and no parameter, it shows what `trimtab plan` would go by.
        as_planned = bool(given) or (document is None and measured)
        made = report_page(
            cloud,
            document,
            thresholds=view.chosen if as_planned else None,
        )
    replace_file(output, made.html.encode())
    page = new_page()
    page.paragraph(f"{made.verdict.badge}: {made.verdict.sentence} {made.verdict.detail}")
    page.heading(f"The page is in {output}.")
    print(page)
    raise Exit(int(made.verdict.tone == "bad"))


def _wanted_by(plan: "Plan", strategy: str) -> "MetricsWanted | None":
    """The samples that the plan was made with."""
    import msgspec

    from trimtab.model import msgspec_errors
    from trimtab.strategies.catalogue import strategy_named
    from trimtab.strategies.evacuate.undo import Undo

    kind = Undo if strategy == Undo.name else strategy_named(strategy)
    try:
        return kind.metrics_wanted(msgspec.convert(plan.parameters, kind.parameters_type))
    except msgspec.ValidationError as error:
        cause = msgspec_errors.in_file(error, kind.parameters_type)
        raise InputError(f"the plan's parameters do not suit {strategy}: {cause}") from None
