"""Say where the scheduler's filters came from, and check that trimtab has them all."""

from collections.abc import Iterator

from trimtab.config.nova_conf import read_nova_conf
from trimtab.config.overlay import has_assumed_filters
from trimtab.config.settings import Settings
from trimtab.doctor.finding import Finding, ok, problem, sentence, warning
from trimtab.errors import InputError
from trimtab.filters.catalogue import filter_named
from trimtab.model.snapshot import Snapshot
from trimtab.text import listed


def check_filters(snapshot: Snapshot, settings: Settings) -> Iterator[Finding]:
    yield _origin(snapshot, settings)
    scheduler = snapshot.scheduler
    for name in scheduler.enabled_filters:
        if name in scheduler.ignored_filters:
            text = f"{name} is in ignored_filters, so Nova may refuse a move that trimtab plans."
            yield warning("filters", text, "To have it checked, install it as a filter plug-in.")
            continue
        try:
            filter_named(name)
        except InputError as error:
            remedy = f"Install {name} as a filter plug-in, or add it to [DEFAULT] ignored_filters."
            yield problem("filters", sentence(error), remedy)


def _origin(snapshot: Snapshot, settings: Settings) -> Finding:
    if has_assumed_filters(snapshot):
        return problem(
            "filters",
            "No API shows the filters of Nova's scheduler, so trimtab has guessed them.",
            "Give nova-scheduler's nova.conf with --nova-conf, or as [DEFAULT] nova_conf.",
        )
    paths, origins = settings.nova_paths, []
    if paths and "enabled_filters" in read_nova_conf(paths).stated:
        origins.append(listed(paths))
    if "enabled_filters" in settings.stated_scheduler:
        origins.append("trimtab's configuration")
    names = listed(snapshot.scheduler.enabled_filters, 100)
    if paths and not origins:
        return warning(
            "filters",
            f"There is no enabled_filters in {listed(paths)}. These filters are applied: {names}.",
            "Check that this is the file of nova-scheduler, and not of another Nova service. "
            "If it is, set [filter_scheduler] enabled_filters in trimtab.conf to confirm the list.",
        )
    return ok(
        "filters", f"The filters come from {' and '.join(origins) or 'the sandbox'}: {names}."
    )
