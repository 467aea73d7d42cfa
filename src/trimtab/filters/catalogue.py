"""Find a filter by its name: among Nova's, or else among the installed plug-ins."""

from trimtab.errors import InputError
from trimtab.filters import (
    affinity,
    aggregate_hint,
    aggregates,
    attachments,
    capabilities,
    counts,
    images,
    json_query,
    migration_checks,
    placement,
    prefilters,
    resources,
    service,
)
from trimtab.filters.base import Filter
from trimtab.plugins import load_plugin, plugin_names
from trimtab.text import did_you_mean

ENTRY_POINT_GROUP = "trimtab.filters"

ALWAYS: tuple[type[Filter], ...] = (
    placement.Up,
    placement.Enabled,
    migration_checks.SameCell,
    migration_checks.SameStorage,
    attachments.SameSegments,
    prefilters.ZonePin,
    prefilters.TenantAggregate,
    prefilters.IsolatedAggregate,
    placement.RequiredTraits,
    placement.ForbiddenTraits,
    placement.Units,
    placement.Capacity,
    migration_checks.SameHypervisor,
    migration_checks.NoOlderHypervisor,
    migration_checks.CompatibleCpu,
)
"""The rules that hold whichever filters a cloud enables."""

BUILT_IN: dict[str, type[Filter]] = {
    name: kind
    for family in (
        affinity,
        aggregate_hint,
        aggregates,
        capabilities,
        counts,
        images,
        json_query,
        resources,
        service,
    )
    for name, kind in vars(family).items()
    if isinstance(kind, type)
    and issubclass(kind, Filter)
    and kind.__module__ == family.__name__
    and not name.startswith("_")
}


def filter_named(name: str) -> type[Filter]:
    """Raises InputError, with what to do about it."""
    found = BUILT_IN.get(name) or load_plugin(ENTRY_POINT_GROUP, name, Filter)
    if found is None:
        hint = did_you_mean(name, [*BUILT_IN, *plugin_names(ENTRY_POINT_GROUP)])
        raise InputError(
            f"the filter {name!r} is enabled, and trimtab does not have it.{hint} Install a "
            f"plug-in that offers it under the entry point {ENTRY_POINT_GROUP!r}, or knowingly "
            f"go without: put `ignored_filters = {name}` under [DEFAULT] in trimtab.conf, and "
            "give that file with --config."
        )
    return found
