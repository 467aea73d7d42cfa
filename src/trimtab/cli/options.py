"""The arguments and flags that several commands share."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


class Format(StrEnum):
    """The values of `--format`."""

    TEXT = "text"
    JSON = "json"


SnapshotFile = Annotated[Path, Argument(metavar="SNAPSHOT", help="A snapshot file.")]
OptionalSnapshotFile = Annotated[
    Path | None, Argument(metavar="SNAPSHOT", help="A snapshot file, in place of a cloud.")
]
OsCloud = Annotated[
    str | None,
    Option(
        "--os-cloud",
        metavar="NAME",
        help="The name of a cloud in clouds.yaml. Or set OS_* variables.",
    ),
]
OsRegion = Annotated[
    str | None, Option("--os-region-name", metavar="NAME", help="The cloud's region.")
]
NovaConf = Annotated[
    list[Path] | None,
    Option(
        "--nova-conf",
        metavar="PATH",
        help="The scheduler's nova.conf, or a folder of them. Repeatable; later files override.",
    ),
]
CONFIG_HELP = "A trimtab.conf, or a folder of them. Repeatable; later files override."
Config = Annotated[list[Path] | None, Option("--config", metavar="PATH", help=CONFIG_HELP)]
Metrics = Annotated[
    list[Path] | None,
    Option("--metrics", metavar="FILE", help="Take the guests' load from a CSV file. Repeatable."),
]
Period = Annotated[
    int, Option(min=1, max=10**8, metavar="SECONDS", help="Average the load over this long.")
]
Granularity = Annotated[
    int, Option(min=1, max=10**8, metavar="SECONDS", help="Time between two samples.")
]
OutputFormat = Annotated[
    Format, Option("--format", help="With json, nothing else goes to standard output.")
]
Everything = Annotated[bool, Option("--all", help="Do not cut long listings short.")]
AllowUnverified = Annotated[
    bool,
    Option(
        "--allow-unverified",
        help="Assume that needs which trimtab cannot check, such as a vGPU, are met.",
    ),
]
PlanOutput = Annotated[
    Path | None, Option("--output", "-o", metavar="FILE", help="Also write the plan as JSON.")
]
Html = Annotated[
    Path | None, Option("--html", metavar="FILE", help="Also write a report, as one web page.")
]
ParameterList = Annotated[
    list[str] | None,
    Option(
        "--parameter",
        "-p",
        metavar="NAME=VALUE",
        help="A parameter of the strategy; see `trimtab strategies`. Repeatable.",
    ),
]
Reason = Annotated[
    str | None,
    Option("--reason", metavar="TEXT", help="Disable hosts with this reason, such as a ticket."),
]
TimeLimit = Annotated[
    float | None,
    Option(
        "--time-limit",
        metavar="SECONDS",
        help="Search for up to this long, in place of a fixed amount of work.",
    ),
]
ScopeFile = Annotated[
    list[Path] | None,
    Option("--scope", metavar="FILE", help="A scope in Watcher's YAML or JSON. Repeatable."),
]
Zones = Annotated[
    list[str] | None,
    Option("--zone", metavar="NAME", help="Use only the hosts of this zone. Repeatable."),
]
Aggregates = Annotated[
    list[str] | None,
    Option("--aggregate", metavar="NAME", help="Use only the hosts of this aggregate. Repeatable."),
]
Project = Annotated[
    str | None,
    Option(
        metavar="ID",
        help="The new guests' project. By default, a project with no aggregate of its own.",
    ),
]
Image = Annotated[
    str | None, Option(metavar="ID", help="Their image. By default, one with no properties.")
]
Exclusions = Annotated[
    list[str] | None,
    Option(
        "--exclude",
        metavar="KIND=NAME",
        help="Leave out a host, aggregate, instance or project, or metadata=KEY=VALUE. Repeatable.",
    ),
]


def examples(*commands: str) -> str:
    """An epilog whose lines are not refilled."""
    title = "Examples" if len(commands) > 1 else "Example"
    return f"\b\n{title}:\n" + "\n".join(f"  {c}" for c in commands)
