"""Find a cloud's settings in clouds.yaml or the OS_* variables. The only use of openstacksdk."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import yaml
from keystoneauth1 import exceptions as keystone
from openstack.config.cloud_region import CloudRegion
from openstack.config.loader import OpenStackConfig
from openstack.exceptions import ConfigException

from trimtab.errors import InputError
from trimtab.formats.files import read_bytes
from trimtab.text import did_you_mean, listed

ENVIRONMENT = "envvars"
EXPECTED = "expected `clouds:`, then each cloud under its name"
# As in the openstack command, these variables also apply to a cloud named in clouds.yaml.
OVERRIDES = {"region_name": "OS_REGION_NAME", "interface": "OS_INTERFACE", "cacert": "OS_CACERT"}
# What openstacksdk raises at a value of the wrong shape. Their text may quote a secret.
MALFORMED = (AttributeError, LookupError, TypeError, ValueError, RuntimeError)


def load_settings(cloud: str | None, region: str | None = None) -> CloudRegion:
    """Read a cloud's login settings. Nothing is sent anywhere. Raises InputError."""
    config = _read_files()
    name = cloud or os.environ.get("OS_CLOUD") or ENVIRONMENT
    if name in (ENVIRONMENT, config.envvar_key):
        name, place = config.envvar_key or ENVIRONMENT, "the OS_* variables"
        if not {"OS_AUTH_URL", "OS_AUTH_TYPE"} & os.environ.keys():
            raise InputError(
                "no cloud is named and OS_AUTH_URL is not set: give --os-cloud NAME, "
                "or source an openrc file"
            )
    else:
        place = f"{config.config_filename}: cloud {name!r}"
        _check_known(config, name)
    overrides = {key: os.environ[var] for key, var in OVERRIDES.items() if os.environ.get(var)}
    if region:
        overrides["region_name"] = region
    try:
        with warnings.catch_warnings():  # It warns about InfluxDB, even where none is set up.
            warnings.filterwarnings("ignore", "Support for InfluxDB")
            settings = config.get_one(name, validate=True, argparse=None, **overrides)
        settings.get_session()
        settings.get_interface()
    except (ConfigException, keystone.ClientException) as error:
        raise InputError(f"{place}: {error}") from None
    except MALFORMED:
        raise InputError(
            f"{place}: a setting is unknown or has the wrong form; check auth and auth_type"
        ) from None
    for key in ("cacert", "cert", "key"):
        if (path := settings.config.get(key)) and not Path(str(path)).expanduser().exists():
            raise InputError(f"{place}: {key}: there is no file {path}")
    return settings


class _Files(OpenStackConfig):
    """openstacksdk skips a broken file for the next, where the name may mean another cloud."""

    def _load_yaml_json_file(self, filelist: list[str]) -> Any:
        for path in filelist:
            if os.path.isfile(path) and os.access(path, os.R_OK):
                return path, _parsed(path)
        return None, None


def _parsed(path: str) -> object:
    data = read_bytes(path)
    try:
        tree = json.loads(data) if path.endswith(".json") else yaml.safe_load(data)
    except yaml.MarkedYAMLError as error:  # Its own text quotes the line, which may be a password.
        mark = error.problem_mark
        where = f": line {mark.line + 1}, column {mark.column + 1}" if mark else ""
        raise InputError(f"{path}{where}: not valid YAML") from None
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: line {error.lineno}: not valid JSON") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{path}: not a YAML text file; save it as UTF-8") from None
    if tree and not isinstance(tree, dict):
        raise InputError(f"{path}: {EXPECTED}")
    return tree or {"clouds": {}}


def _read_files() -> OpenStackConfig:
    place = os.environ.get("OS_CLIENT_CONFIG_FILE") or "clouds.yaml"
    try:
        return _Files(app_name="trimtab", pw_func=_password_from_environment)
    except ConfigException as error:
        raise InputError(f"{place}: {error}") from None
    except MALFORMED:
        raise InputError(f"{place}: {EXPECTED}") from None


def _check_known(config: OpenStackConfig, name: str) -> None:
    known = [str(key) for key in config.cloud_config["clouds"] or () if key != config.envvar_key]
    if config.config_filename is None:
        wanted = os.environ.get("OS_CLIENT_CONFIG_FILE")
        places = f"{wanted}, " if wanted else ""
        raise InputError(
            f"unknown cloud {name!r}: found no readable clouds.yaml at {places}"
            "./, ~/.config/openstack/ or /etc/openstack/"
        )
    if name not in known:
        known = [key for key in known if key != "defaults"]  # Made up for a file with no cloud.
        raise InputError(
            f"unknown cloud {name!r}: {config.config_filename} has {listed(known) or 'none'}."
            + did_you_mean(name, known)
        )


def _password_from_environment(prompt: str | None = None) -> str:
    """Called when the file leaves out something that a person would be asked for."""
    if "password" in (prompt or "").lower() and os.environ.get("OS_PASSWORD"):
        return os.environ["OS_PASSWORD"]
    missing = (prompt or "a secret").strip(": ").lower()
    raise ConfigException(
        f"the {missing} is missing. Put it in secure.yaml or OS_PASSWORD. "
        "A login from [service_credentials] ignores OS_PASSWORD, and takes its own option password"
    )
