"""Collect the keys of aggregate metadata that filters declare in `Filter.metadata_keys`."""

from contextlib import suppress

from trimtab.errors import InputError
from trimtab.filters.catalogue import BUILT_IN, filter_named
from trimtab.model.scheduler_settings import SchedulerSettings


def declared_keys(settings: SchedulerSettings) -> dict[str, tuple[str, ...]]:
    """The keys of each built-in filter and of each plug-in in force, by the filter's name.

    A filter that declares no key is left out, and so is a plug-in that cannot be loaded.
    """
    filters = dict(BUILT_IN)
    for name in settings.enabled_filters:
        if name not in settings.ignored_filters:
            with suppress(InputError):
                filters[name] = filter_named(name)
    return {
        name: (keys,) if isinstance(keys, str) else tuple(keys)  # `("rack")` is a string.
        for name, kind in filters.items()
        if (keys := kind.metadata_keys)
    }
