"""Find the settings. The parser is imported only when there is a file to read."""

import os

from trimtab.config.paths import Paths, conf_files
from trimtab.config.settings import Settings


def read_settings(paths: Paths) -> Settings:
    """A later file wins, option by option, and OS_SECTION__OPTION variables win over all files.

    With no path, the defaults. Raises InputError.
    """
    if not (files := conf_files(paths)):
        return Settings()
    from trimtab.config.ini import read_ini
    from trimtab.config.sections import settings_from

    return settings_from([read_ini(file) for file in files], os.environ)
