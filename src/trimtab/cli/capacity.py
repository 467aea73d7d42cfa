"""`trimtab capacity`."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.capacity.figures import Question
    from trimtab.capacity.history import Day
    from trimtab.cli.inputs import Inputs
    from trimtab.model.snapshot import Snapshot
    from trimtab.text import Progress

EXAMPLES = options.examples(
    "trimtab capacity --os-cloud prod --html capacity.html",
    "trimtab capacity cloud.json --without aggregate:fast",
    "trimtab capacity cloud.json --add 4 --like node-001",
    "trimtab capacity cloud.json --flavor general.c8m32 --max-migrations 20",
    "trimtab capacity snapshots/*.json",
)


def capacity(
    snapshots: Annotated[
        list[Path] | None,
        Argument(
            metavar="[SNAPSHOT]...",
            help="Snapshot files. The room is counted in the newest, and the others give a trend.",
        ),
    ] = None,
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    flavors: Annotated[
        list[str] | None,
        Option("--flavor", metavar="NAME", help="Count only this flavor. Repeatable."),
    ] = None,
    zones: options.Zones = None,
    aggregates: options.Aggregates = None,
    project: options.Project = None,
    image: options.Image = None,
    without: Annotated[
        list[str] | None,
        Option(
            metavar="HOSTS",
            help="Count as if these hosts were lost: names, patterns, aggregate:NAME or "
            "zone:NAME, with commas between.",
        ),
    ] = None,
    add: Annotated[
        int | None,
        Option(min=1, max=10_000, metavar="N", help="Count as if there were N more hosts."),
    ] = None,
    like: Annotated[
        str | None,
        Option(metavar="HOST", help="With --add, the new hosts are copies of this host."),
    ] = None,
    max_migrations: Annotated[
        int | None,
        Option(min=1, max=10**9, metavar="N", help="Plan to defragment with up to N moves."),
    ] = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Say how many more guests fit, and when the room runs out.

    With --os-cloud, the cloud is counted and any snapshots are its history. The exit status is 1
    if the guests of the hosts in --without lack room on the others.
    """
    from trimtab.capacity.counting import cloud_capacity
    from trimtab.capacity.figures import Question
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_path, new_page, print_json, progress_line
    from trimtab.formats.files import replace_file
    from trimtab.model.host_selector import split_selectors
    from trimtab.report.capacity import write_capacity

    if bool(add) != bool(like):
        raise InputError("give --add and --like together, as in --add 4 --like node-001")
    if not all(split_selectors([each]) for each in without or ()):
        raise InputError("--without names no host")
    if without and (strays := [p for p in snapshots or () if not (p.suffix or p.exists())]):
        raise InputError(
            f"{strays[0]}: there is no such snapshot. If it is a host, put commas between the "
            f"hosts, as in --without {without[-1]},{strays[0]}"
        )
    question = Question(
        flavors=tuple(flavors or ()),
        zones=tuple(zones or ()),
        aggregates=tuple(aggregates or ()),
        project=project,
        image=image,
        without=tuple(without or ()),
        add=add or 0,
        like=like,
        max_migrations=max_migrations,
    )
    inputs = Inputs(None, cloud, region, nova_conf, config)
    check_output_path(html, snapshots, *inputs.files)
    with progress_line() as progress:
        newest, history, warnings = _read(inputs, snapshots or [], question, progress)
        found = cloud_capacity(newest, question, history, progress)
    found.warnings.extend(warnings)
    if html:
        from trimtab.report.html.capacity import capacity_page

        replace_file(html, capacity_page(found).encode())
    if style is Format.JSON:
        print_json(found)
    else:
        page = new_page(everything)
        write_capacity(page, found)
        if html:
            page.heading(f"The page is in {html}.")
        print(page)
    raise Exit(int(any(each.lacks_room for each in found.stranded)))


def _read(
    inputs: "Inputs", paths: list[Path], question: "Question", progress: "Progress"
) -> tuple["Snapshot", list["Day"], list[str]]:
    """The snapshot to count, the figures of all, and warnings. Only two are held at a time."""
    from trimtab.capacity.counting import day_figures
    from trimtab.model.snapshot import in_utc
    from trimtab.strategies.base import MetricsWanted

    sources = [replace(inputs, snapshot_file=path, cloud=None, region=None) for path in paths]
    if inputs.cloud or inputs.region or not paths:
        sources.append(inputs)
    # Only a plan looks at the load.
    wanted = MetricsWanted((), dispensable=True) if question.max_migrations else None
    newest, newest_at, history, warnings, clouds = None, None, [], [], dict[str, object]()
    for source in sources:
        snapshot, name = source.read(wanted, progress), source.snapshot_file or "the cloud"
        taken_at = snapshot.taken_at and in_utc(snapshot.taken_at)
        if len(sources) > 1 and taken_at is None:
            raise InputError(f"{name}: has no taken_at, which a trend needs")
        if snapshot.cloud and snapshot.cloud.id:
            clouds.setdefault(snapshot.cloud.id, name)
        if len(clouds) > 1:
            raise InputError(f"{' and '.join(map(str, clouds.values()))} are not the same cloud")
        if day := day_figures(snapshot, question):
            history.append(day)
        elif len(sources) > 1:
            warnings.append(f"The trend leaves out {name}, because a cell of Nova was down.")
        if source is inputs or not (newest_at and taken_at) or taken_at >= newest_at:
            newest, newest_at = snapshot, taken_at
    assert newest is not None
    return newest, history, warnings
