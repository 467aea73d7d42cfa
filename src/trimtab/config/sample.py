"""A trimtab.conf in which every option is shown at its default, and commented out."""

from textwrap import wrap
from typing import Any

from msgspec import NODEFAULT, inspect

from trimtab.config.oslo_options import OSLO_OPTIONS
from trimtab.config.sections import OPTIONS

_LOGIN = """\
#auth_type = password
#auth_url = https://keystone.example.org/v3
#username = trimtab
#password =
#project_name = service
#user_domain_name = Default
#project_domain_name = Default
"""
_OPEN_SECTIONS = {
    "keystone_authtoken": "keystonemiddleware's options, with which the API checks tokens.",
    "service_credentials": (
        "The service's login to the cloud, as an admin. Each option stands for the OS_* variable "
        "of its name: `cloud = prod` names a cloud of clouds.yaml."
    ),
}


def sample() -> str:
    lines = []
    for section, options in OPTIONS.items():
        lines += [f"[{section}]", ""]
        for name, field in options.items():
            assert isinstance(field.type, inspect.Metadata)
            lines += _comment((field.type.extra_json_schema or {})["description"])
            lines += [f"#{name} = {_typed(field.default)}".rstrip(), ""]
        if section in OSLO_OPTIONS:
            lines += _oslo_lines("oslo.log", section)
    for section in OSLO_OPTIONS:
        if section not in OPTIONS:
            lines += [f"[{section}]", "", *_oslo_lines("oslo.middleware", section)]
    for section, description in _OPEN_SECTIONS.items():
        lines += [f"[{section}]", "", *_comment(description), _LOGIN]
    return "\n".join(lines)


def _oslo_lines(library: str, section: str) -> list[str]:
    names = (f"#{name} =" for name in OSLO_OPTIONS[section])
    return [*_comment(f"The documentation of {library} describes these options."), *names, ""]


def _comment(text: str) -> list[str]:
    return wrap(text, 79, initial_indent="# ", subsequent_indent="# ")


def _typed(default: Any) -> str:
    if default is None or default is NODEFAULT:
        return ""
    if isinstance(default, tuple):
        return ", ".join(map(str, default))
    return str(default).lower() if isinstance(default, bool) else str(default)
