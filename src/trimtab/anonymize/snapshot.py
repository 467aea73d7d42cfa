"""Make the anonymous copy, and say where it is not true to the cloud."""

from typing import NamedTuple

from msgspec.structs import replace

from trimtab.anonymize.comparison import Difference, differences
from trimtab.anonymize.names import Renamer
from trimtab.anonymize.records import plugin_filters, renamed
from trimtab.errors import InputError
from trimtab.model.snapshot import Snapshot
from trimtab.text import Progress, counted, no_progress


class Anonymous(NamedTuple):
    """The anonymous copy of a snapshot, with its legend and the verdicts that it lost."""

    snapshot: Snapshot
    legend: dict[str, str]  # What each replacement stands for. It is the owner's secret.
    lost: list[str]  # Verdicts that were not kept. The copy has these among its warnings.


def anonymized(snapshot: Snapshot, progress: Progress = no_progress) -> Anonymous:
    """Copy a snapshot with its names replaced, and compare the verdicts. Raises InputError."""
    progress("replacing names")
    names = Renamer(snapshot)
    try:
        copy = renamed(snapshot, names)
    except RecursionError:
        raise InputError("a host's cpu_info or stats are nested too deeply") from None
    progress("comparing verdicts")
    lost = [
        f"Anonymizing turned off {names.plugin(name)}, a plug-in: what it reads is unknown."
        for name in plugin_filters(snapshot.scheduler)
    ]
    lost += [_sentence(each, copy) for each in differences(snapshot, copy)]
    warnings = copy.warnings + lost
    if dropped := len(snapshot.warnings) - len(copy.warnings):
        warnings.append(f"Anonymizing left out {counted(dropped, 'warning')}.")
    return Anonymous(replace(copy, warnings=warnings), _legend(names, snapshot), lost)


def _sentence(difference: Difference, copy: Snapshot) -> str:
    where = "" if difference.host is None else f" on {copy.hosts[difference.host].name}"
    example = copy.instances[difference.guest].id + where
    return f"Anonymizing changed verdicts of {difference.rule}, such as that for {example}."


def _legend(names: Renamer, snapshot: Snapshot) -> dict[str, str]:
    legend = names.legend()
    for rename, records in (
        (names.guest, snapshot.instances),
        (names.group, snapshot.server_groups),
    ):
        for each in records:
            if each.name:
                legend[rename(each.id)] = f"{each.id} ({each.name})"
    return legend
