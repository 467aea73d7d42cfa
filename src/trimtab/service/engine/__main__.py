"""The engine's process, which `trimtab serve` starts with its own id and the configuration."""

import logging
import os
import signal
import socket
import sys
import threading
from functools import partial
from pathlib import Path

from trimtab.cloud.protocol import SystemClock
from trimtab.config.conf_file import read_settings
from trimtab.errors import TrimtabError
from trimtab.service.engine.cloud_access import RealCloudAccess
from trimtab.service.engine.context import EngineContext
from trimtab.service.engine.loop import Engine
from trimtab.service.engine.membership.group import Group
from trimtab.service.logs import start_logging
from trimtab.service.store.columns import now
from trimtab.service.store.database import store_of

LOG = logging.getLogger("trimtab.service.engine")
_NICENESS = 5  # When an audit and a request want the same core, the request has it.
_SIGNALS = (signal.SIGTERM, signal.SIGINT)


def main(parent: int, config: list[Path]) -> None:
    os.nice(_NICENESS)
    settings = read_settings(config)
    start_logging(settings)
    store, host = store_of(settings), settings.host or socket.gethostname()
    context = EngineContext(
        store, settings, partial(RealCloudAccess.log_in, settings), SystemClock(), now, host
    )
    for number in _SIGNALS:
        # From a thread, since the handler may interrupt one that holds the event's lock.
        signal.signal(number, lambda *_: threading.Thread(target=context.stopping.set).start())
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    threading.Thread(target=_stop_if_orphaned, args=(context, parent), daemon=True).start()
    group = Group(settings, store, context.me)
    LOG.info("The engine %s has started on %s, as process %d", context.me, host, os.getpid())
    Engine(context, group.members).run()
    group.leave()
    LOG.info("The engine has stopped")


def _stop_if_orphaned(context: EngineContext, parent: int) -> None:
    while os.getppid() == parent and not context.stopping.wait(0.5):
        pass
    context.stopping.set()


if __name__ == "__main__":
    try:
        main(int(sys.argv[1]), [Path(each) for each in sys.argv[2:]])
    except TrimtabError as error:
        sys.exit(f"trimtab: the engine cannot start: {error}")
    logging.shutdown()
    os._exit(0)  # Python would wait for an abandoned audit's requests.
