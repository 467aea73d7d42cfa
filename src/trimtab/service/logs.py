"""The service's log, which oslo.log writes. By default it goes to standard error."""

import configparser
import logging
from contextvars import ContextVar

from oslo_config import cfg
from oslo_context.context import RequestContext
from oslo_log import log

from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.service.oslo_conf import parse_nothing, set_options

request_id: ContextVar[str] = ContextVar("request_id", default="-")

_FORMAT = "%(asctime)s,%(msecs)03d %(process)d %(levelname)s %(name)s [{}] %(message)s"


def begin_request() -> str:
    """A new request id, which this thread's next lines of the log carry."""
    identity = RequestContext().request_id
    request_id.set(identity)
    return identity


def start_logging(settings: Settings) -> None:
    """Raises InputError."""
    options = [each for each in settings.oslo_options if each.section == "DEFAULT"]
    conf = cfg.ConfigOpts()
    log.register_options(conf)
    parse_nothing(conf)
    set_options(conf, options)
    conf.set_default("logging_context_format_string", _FORMAT.format("%(request_id)s"))
    conf.set_default("logging_default_format_string", _FORMAT.format("-"))
    conf.set_default("default_log_levels", [])
    conf.set_default("use_stderr", not (conf.log_dir or conf.log_file or conf.use_journal))
    if conf.log_dir:  # Or each process would name the file after its own program.
        conf.set_default("log_file", "trimtab.log")
    # `debug` is for trimtab's own loggers: the libraries' details can hold secrets.
    logging.getLogger("trimtab").setLevel(logging.DEBUG if settings.debug else logging.INFO)
    try:
        log.setup(conf, "trimtab")
    except (OSError, ValueError, TypeError, configparser.Error, log.LogConfigError) as error:
        places = "; ".join(option.place for option in options)
        raise InputError(f"the log cannot be started: {error}. Check {places}.") from None
    root = logging.getLogger()
    if not conf.log_config_append:
        root.setLevel(logging.WARNING)
    for handler in root.handlers:
        handler.setFormatter(_WithoutActiveError(handler.formatter or logging.Formatter()))


class _WithoutActiveError(logging.Formatter):
    """oslo.log adds the text of any error that is being handled, which may quote a password."""

    def __init__(self, formatter: logging.Formatter) -> None:
        super().__init__()
        self._formatter = formatter

    def format(self, record: logging.LogRecord) -> str:
        try:
            raise ValueError  # It adds nothing for an error of this type.
        except ValueError:
            return self._formatter.format(record)
