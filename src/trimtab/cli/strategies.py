"""`trimtab strategies`."""

from typing import Annotated

from typer import Argument

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples("trimtab strategies workload_balance")


def strategies(
    name: Annotated[
        str | None, Argument(metavar="NAME", help="Show this strategy's parameters.")
    ] = None,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """List the strategies, or the parameters of one."""
    from trimtab.cli.output import new_page, print_json
    from trimtab.strategies.catalogue import strategy_named, strategy_names
    from trimtab.strategies.parameters import describe

    kinds = {each: strategy_named(each) for each in ([name] if name else strategy_names())}
    purposes = {each: (kind.__doc__ or "").strip().split("\n")[0] for each, kind in kinds.items()}
    described = {each: describe(kind.parameters_type) for each, kind in kinds.items()}
    if style is Format.JSON:
        print_json(
            [
                {"name": each, "goal": kind.goal, "description": purposes[each]}
                | {"parameters": [parameter._asdict() for parameter in described[each]]}
                for each, kind in kinds.items()
            ]
        )
        return
    page = new_page(everything=True)
    page.table(("strategy", "goal"), [(n, k.goal) for n, k in kinds.items()], [*purposes.values()])
    page.gap()
    if name:
        rows = [(each.name, each.default) for each in described[name]]
        page.table(("parameter", "default"), rows, [each.description for each in described[name]])
    else:
        page.paragraph("`trimtab strategies NAME` shows a strategy's parameters.")
    print(page)
