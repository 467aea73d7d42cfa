"""Hand the options of trimtab.conf to the oslo library that defines them."""

from collections.abc import Iterable

from oslo_config import cfg

from trimtab.config.options import OsloOption
from trimtab.errors import InputError


def empty_conf() -> cfg.ConfigOpts:
    """One that reads no file and no variable, since trimtab has read them already."""
    conf = cfg.ConfigOpts()
    parse_nothing(conf)
    return conf


def parse_nothing(conf: cfg.ConfigOpts) -> None:
    conf([], project="trimtab", default_config_files=[], default_config_dirs=[], use_env=False)


def set_options(conf: cfg.ConfigOpts, options: Iterable[OsloOption]) -> None:
    """They must be registered. Raises InputError for a value that the library refuses."""
    for option in options:
        group = None if option.section == "DEFAULT" else option.section
        try:
            conf.set_override(option.name, option.text, group)
            (conf[group] if group else conf)[option.name]  # `$name` is looked up only now.
        except (ValueError, cfg.Error) as error:
            raise InputError(f"{option.place}: {error}") from None
