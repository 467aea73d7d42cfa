"""The service's log: one line for each event on standard error, with the request's id."""

import logging
from contextvars import ContextVar

request_id: ContextVar[str] = ContextVar("request_id", default="-")

_FORMAT = "%(asctime)s %(process)d %(levelname)s %(name)s [%(request_id)s] %(message)s"


def start_logging(debug: bool) -> None:
    """`debug` is for trimtab's own loggers: the libraries' details can hold secrets."""
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(_FORMAT))
    handler.addFilter(_stamp)
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("trimtab").setLevel(logging.DEBUG if debug else logging.INFO)


def _stamp(record: logging.LogRecord) -> bool:
    record.request_id = request_id.get()
    return True
