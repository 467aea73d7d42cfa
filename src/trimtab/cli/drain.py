"""`trimtab drain`."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from trimtab.cli import options
from trimtab.cli.options import Format
from trimtab.errors import InputError

if TYPE_CHECKING:
    from trimtab.cli.inputs import Inputs
    from trimtab.maintenance.waves import Waves
    from trimtab.model.scope import Scope

EXAMPLES = options.examples(
    "trimtab drain --os-cloud prod node-004 node-005 -o drain.json",
    "trimtab drain cloud.json node-001 node-002 node-003 --waves -o waves",
)
_STRATEGY = "host_maintenance"
_SET_BY_DRAIN = ("maintenance_node", "finished", "to_enable")


def drain(
    words: Annotated[
        list[str],
        Argument(
            metavar="[SNAPSHOT] HOST...",
            help="A snapshot file, unless you read a cloud. Then the hosts: names, "
            "patterns, aggregate:NAME or zone:NAME.",
        ),
    ],
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    waves: Annotated[
        bool, Option("--waves", help="Split the hosts into groups, with a plan for each.")
    ] = False,
    reason: options.Reason = None,
    parameters: options.ParameterList = None,
    metrics: options.Metrics = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    zones: options.Zones = None,
    aggregates: options.Aggregates = None,
    exclusions: options.Exclusions = None,
    scope: options.ScopeFile = None,
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            metavar="PATH",
            help="Write the plan to this file. With --waves, give a folder.",
        ),
    ] = None,
    html: options.Html = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Plan to disable hosts and empty them. Nothing is moved."""
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_paths
    from trimtab.cli.planning import deliver, parameters_from, plan_for, scope_from
    from trimtab.model.host_selector import select_hosts

    snapshot, hosts = snapshot_and_hosts(words, cloud)
    inputs = Inputs(snapshot, cloud, region, nova_conf, config, metrics)
    given, chosen = parameters_from(parameters), scope_from(scope, zones, aggregates, exclusions)
    given = with_reason(given, reason)
    _check_parameters(given, waves)
    if waves and html:
        raise InputError("--html shows one plan, and --waves makes several; give one or the other")
    if waves:
        _check_folder(output)
        with _hosts_as_arguments():
            planned = _plan_waves(inputs, hosts, given, chosen)
        _deliver_waves(planned, output, style, everything)
        return
    check_output_paths(output, html, scope, *inputs.files)
    with _hosts_as_arguments():
        state, plan = plan_for(
            inputs,
            _STRATEGY,
            {**given, "maintenance_node": hosts},
            chosen,
            None,
            lambda read: {"maintenance_node": select_hosts(read, hosts)},
        )
    deliver(state, plan, output, html, style, everything)


def with_reason(given: dict[str, str], reason: str | None) -> dict[str, str]:
    """The parameters, with the one that `--reason` stands for."""
    from trimtab.strategies.evacuate.host_maintenance import reason_problem

    if reason is None:
        return given
    if problem := reason_problem(reason := reason.strip()):
        raise InputError(f"--reason: {problem}")
    if given.get("disabled_reason", reason) != reason:
        raise InputError("--reason and -p disabled_reason differ; give one of them")
    return given | {"disabled_reason": reason}


def _check_parameters(given: dict[str, str], waves: bool) -> None:
    from trimtab.strategies.evacuate.host_maintenance import MaintenanceParameters
    from trimtab.strategies.evacuate.wave import WaveParameters
    from trimtab.strategies.parameters import parse_values

    if own := given.keys() & _SET_BY_DRAIN:
        raise InputError(f"-p {min(own)}: drain takes its hosts as arguments")
    if not waves:
        if "wave_size" in given:
            raise InputError("-p wave_size: that is a parameter of waves; add --waves")
        parse_values(MaintenanceParameters, given, "drain", hidden=_SET_BY_DRAIN)
    elif "backup_node" not in given:  # `WaveParameters` says why it refuses that one.
        parse_values(WaveParameters, given, "drain --waves", hidden=(*_SET_BY_DRAIN, "backup_node"))


@contextmanager
def _hosts_as_arguments() -> Iterator[None]:
    """The strategy's errors name the parameter that holds the hosts, which drain does not take."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error).removeprefix("maintenance_node: ")) from None


def snapshot_and_hosts(
    words: list[str], cloud: str | None, command: str = "drain"
) -> tuple[Path | None, list[str]]:
    """Raises InputError if the words name no host."""
    file, hosts = snapshot_and_any_hosts(words, cloud)
    if not hosts:
        raise InputError(f"name the hosts to empty, as in `trimtab {command} cloud.json node-4`")
    return file, hosts


def snapshot_and_any_hosts(words: list[str], cloud: str | None) -> tuple[Path | None, list[str]]:
    """With OS_* variables set, the first word is a host unless it looks like a file."""
    from trimtab.model.host_selector import GROUP_PREFIXES, split_selectors

    first = words[0] if words else ""
    is_file = first.endswith(".json") or os.sep in first or (not cloud and os.path.isfile(first))
    is_file = is_file or (not cloud and _is_mistyped_file(first))
    is_file = is_file and not first.startswith(GROUP_PREFIXES)
    return Path(first) if is_file else None, split_selectors(words[is_file:])


def _is_mistyped_file(word: str) -> bool:
    """Such as `cloud.jsn` or `cloud`. With no cloud to read, it cannot be meant as a host."""
    from difflib import get_close_matches

    from trimtab.cli.inputs import is_cloud_in_environment

    is_near = get_close_matches(os.path.splitext(word)[1].lower(), [".json"])
    return bool(is_near or os.path.isfile(f"{word}.json")) and not is_cloud_in_environment()


def _plan_waves(
    inputs: "Inputs", hosts: list[str], given: dict[str, str], scope: "Scope"
) -> "Waves":
    from trimtab.cli.output import progress_line
    from trimtab.maintenance.waves import plan_waves
    from trimtab.model.host_selector import select_hosts
    from trimtab.strategies.evacuate.wave import Wave, WaveParameters
    from trimtab.strategies.parameters import parse_parameters

    typed = parse_parameters(WaveParameters, {**given, "maintenance_node": hosts}, "drain --waves")
    with progress_line() as progress:
        snapshot = inputs.read(Wave.metrics_wanted(typed), progress)
        hosts = select_hosts(snapshot, hosts)
        added = inputs.settings.filters_for(_STRATEGY)
        return plan_waves(
            snapshot, hosts, given, scope=scope, added_filters=added, progress=progress
        )


def _check_folder(folder: Path | None) -> None:
    """Plans of two runs must not mix."""
    if folder is None:
        return
    if not os.path.isdir(folder.parent):
        raise InputError(f"{folder}: cannot be written: there is no folder {folder.parent}")
    if os.path.lexists(folder) and not (os.path.isdir(folder) and not any(folder.glob("*.json"))):
        raise InputError(f"{folder}: waves need a new folder, or one with no plans in it")


def _deliver_waves(waves: "Waves", folder: Path | None, style: Format, everything: bool) -> None:
    from trimtab.cli.output import new_page, print_json
    from trimtab.formats.files import write_json
    from trimtab.report.waves import plan_files, waves_json, write_waves

    if folder:
        try:
            folder.mkdir(exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot be written: {error.strerror}") from None
        for name, plan in plan_files(waves).items():
            write_json(folder / name, plan)
    if style is Format.JSON:
        print_json(waves_json(waves))
        return
    page = new_page(everything)
    write_waves(page, waves)
    if folder and waves.rounds:
        page.heading(f"The plans are in {folder}. Apply each when the wave before is back up.")
    print(page)
