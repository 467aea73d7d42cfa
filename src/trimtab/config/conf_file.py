"""Find the settings. The parser is imported only when there is a file to read."""

from pathlib import Path

from trimtab.config.settings import Settings


def read_settings(path: Path | None) -> Settings:
    """The defaults if there is no path: no folder is searched. Raises InputError."""
    if path is None:
        return Settings()
    from trimtab.config.ini import read_ini
    from trimtab.config.sections import settings_from

    return settings_from(Path(path), read_ini(Path(path)))
