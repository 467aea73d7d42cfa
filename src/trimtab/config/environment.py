"""Options that are given as `OS_SECTION__OPTION` variables, as oslo.config names them."""

import re
from collections.abc import Mapping

from trimtab.config.settings import Settings

OPTION_VARIABLE = re.compile(r"OS_([A-Z][A-Z0-9_]*?)__(.+)")
_FILE_VARIABLES = ("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE")


def is_login_variable(name: str) -> bool:
    """Whether it is a variable of an openrc file, such as OS_AUTH_URL."""
    return name.startswith("OS_") and not OPTION_VARIABLE.fullmatch(name)


def service_login(settings: Settings) -> dict[str, str]:
    """The OS_* variables that [service_credentials] stands for."""
    stated = settings.service_credentials
    return {f"OS_{name.upper()}": str(value) for name, value in stated.items()}


def with_login(variables: Mapping[str, str], login: Mapping[str, str]) -> dict[str, str]:
    """An environment whose only login is `login`. A named cloud is found in the same files."""
    files = _FILE_VARIABLES if "OS_CLOUD" in login else ()
    kept = {n: text for n, text in variables.items() if n in files or not is_login_variable(n)}
    return {**kept, **login}
