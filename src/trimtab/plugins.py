"""Load classes that other packages offer through entry points."""

from typing import TypeVar

from trimtab.errors import InputError

Base = TypeVar("Base")


def plugin_names(group: str) -> list[str]:
    from importlib.metadata import entry_points  # Slow, and most runs never need it.

    return sorted(entry_points(group=group).names)


def load_plugin(group: str, name: str, base: type[Base]) -> type[Base] | None:
    """None if no package offers it. Raises InputError if one does and it is unusable."""
    from importlib.metadata import entry_points

    for entry in entry_points(group=group, name=name):
        try:
            found = entry.load()
        except Exception as error:
            raise InputError(f"plug-in {name} ({entry.value}) cannot be loaded: {error}") from None
        if not (isinstance(found, type) and issubclass(found, base)):
            raise InputError(f"plug-in {name} ({entry.value}) is not a {base.__name__} subclass")
        return found
    return None
