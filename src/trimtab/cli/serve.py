"""`trimtab serve`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

from typer import Exit, Option

from trimtab.cli import options
from trimtab.cli.sandbox import FORGET_OTHER_CLOUDS
from trimtab.errors import InputError

EXAMPLES = options.examples("trimtab serve --demo", "trimtab serve --config trimtab.conf")


def serve(
    config: options.Config = None,
    demo: Annotated[
        bool, Option("--demo", help="Serve a made-up cloud on loopback. Nothing is kept.")
    ] = False,
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="The demo's port: 9322, or 0 for any free one."),
    ] = None,
    sample_config: Annotated[
        bool, Option("--sample-config", help="Print a trimtab.conf with every option.")
    ] = False,
) -> None:
    """Serve Watcher's API, and run its audits and plans."""
    import os
    import signal
    import tempfile

    from trimtab.cli.output import note

    if bool(config) + demo + sample_config != 1:
        raise InputError("give one of --config FILE, --demo and --sample-config")
    if port is not None and not demo:
        raise InputError("--port is for --demo; otherwise set [api] port")
    if sample_config:
        from trimtab.config.sample import sample

        print(sample(), end="")
        return
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # Until gunicorn takes over.
    with tempfile.TemporaryDirectory(prefix="trimtab-") as folder:
        os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder  # Read as its library is imported.
        with server_extra():
            from trimtab.service import instance
        if config:
            raise Exit(instance.serve(config, lambda url: note(f"Serving on {url}")))
        made = Path(folder, "trimtab.conf")
        chosen = 9322 if port is None else port
        raise Exit(instance.serve_demo(made, chosen, lambda url: _announce_demo(url, made)))


@contextmanager
def server_extra() -> Iterator[None]:
    """Around imports of the service."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"the service is not installed ({error.name} is missing): "
            "run `pip install 'trimtab[server]'`, or in a checkout `pip install '.[server]'`"
        ) from None


def _announce_demo(url: str, config: Path) -> None:
    from trimtab.cli.output import note
    from trimtab.sandbox.keystone import PASSWORD
    from trimtab.sandbox.world import USER

    note(f"Serving on {url}")
    note(f"The dashboard is at {url}/dashboard/ (user {USER}, password {PASSWORD})")
    note(f"The cloud is made up, and all is lost at Ctrl-C. Its configuration is {config}.")
    note("Paste these lines into a shell with python-openstackclient and python-watcherclient:")
    print(FORGET_OTHER_CLOUDS, "export OS_AUTH_TYPE=none", f"export OS_ENDPOINT={url}", sep="\n")
    print(flush=True)
    note("Then try:")
    note("  openstack optimize audit create -g workload_balancing -s workload_balance")
    note("  openstack optimize actionplan list")
