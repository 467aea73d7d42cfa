"""Options that are given as `OS_SECTION__OPTION` variables, as oslo.config names them."""

import re
from collections.abc import Mapping

from trimtab.config.settings import Settings

OPTION_VARIABLE = re.compile(r"OS_([A-Z][A-Z0-9_]*?)__(.+)")


def is_login_variable(name: str) -> bool:
    """Whether it is a variable of an openrc file, such as OS_AUTH_URL."""
    return name.startswith("OS_") and not OPTION_VARIABLE.fullmatch(name)


def service_login(settings: Settings) -> dict[str, str]:
    """The OS_* variables that [service_credentials] stands for."""
    stated = settings.service_credentials
    return {f"OS_{name.upper()}": str(value) for name, value in stated.items()}


def with_login(variables: Mapping[str, str], login: Mapping[str, str]) -> dict[str, str]:
    """An environment whose only login is `login`."""
    kept = {name: text for name, text in variables.items() if not is_login_variable(name)}
    return {**kept, **login}
