"""Load what other packages offer through entry points."""

from typing import Any, TypeVar

from trimtab.errors import InputError

Base = TypeVar("Base")


def plugin_names(group: str) -> list[str]:
    from importlib.metadata import entry_points  # Slow, and most runs never need it.

    return sorted(entry_points(group=group).names)


def load_entry_point(group: str, name: str) -> Any:
    """None if no package offers it. Raises InputError if it cannot be imported."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=group, name=name):
        try:
            return entry.load()
        except Exception as error:
            raise InputError(f"plug-in {name} ({entry.value}) cannot be loaded: {error}") from None
    return None


def load_plugin(group: str, name: str, base: type[Base]) -> type[Base] | None:
    """The same, for a plug-in that must be a subclass of `base`."""
    found = load_entry_point(group, name)
    if found is None or (isinstance(found, type) and issubclass(found, base)):
        return found
    raise InputError(f"plug-in {name} ({found!r}) is not a {base.__name__} subclass")
