"""`trimtab sandbox`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from trimtab.cli import options

if TYPE_CHECKING:
    from trimtab.cli.inputs import Inputs
    from trimtab.model.snapshot import Snapshot
    from trimtab.sandbox.world import Extras

EXAMPLES = options.examples("trimtab sandbox", "trimtab sandbox cloud.json --state trial.json")
# A leftover OS_CLOUD or OS_ENDPOINT would send the user's commands to a real cloud.
FORGET_OTHER_CLOUDS = "unset OS_CLOUD $(env | grep -o '^OS_[A-Za-z0-9_]*')"


def sandbox(
    snapshot: Annotated[
        Path | None, Argument(metavar="[SNAPSHOT]", help="The cloud to copy. By default the demo.")
    ] = None,
    port: Annotated[
        int,
        Option(
            min=0,
            max=65535,
            metavar="N",
            help="The port to listen on, at 127.0.0.1. 0 chooses a free port.",
        ),
    ] = 18774,
    state: Annotated[
        Path | None,
        Option(
            metavar="FILE", help="Save changes in this snapshot file. If it exists, start from it."
        ),
    ] = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
) -> None:
    """Serve a copy of a cloud behind Nova's API.

    It listens on loopback only, prints the OS_* exports that lead to it, and runs until Ctrl-C.
    """
    import signal
    import time

    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import check_output_path, note, progress_line
    from trimtab.report.contents import contents
    from trimtab.sandbox.server import Sandbox

    inputs = Inputs(snapshot, nova_conf=nova_conf, config=config)
    check_output_path(state, *inputs.files)
    with progress_line():
        cloud, extras, origin = _starting_point(inputs, state)
        served = Sandbox(cloud, port, state=state, extras=extras)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        served.start()
        note(f"This is a sandbox, in which no guest really runs. It holds {origin}:")
        note(f"{contents(cloud)}.")
        note(f"Changes are kept in {state}." if state else "Changes are lost when it stops.")
        note("Paste these lines into another shell. Ctrl-C stops it.")
        exports = (f"export {name}={value}" for name, value in served.environment.items())
        print(FORGET_OTHER_CLOUDS, *exports, sep="\n", flush=True)
        while True:
            time.sleep(0.5)  # A signal that another thread receives does not end a sleep.
    except KeyboardInterrupt:
        pass
    finally:
        served.stop()


def _starting_point(
    inputs: "Inputs", state: Path | None
) -> tuple["Snapshot", "Extras | None", str]:
    import os

    from trimtab.config.overlay import configured
    from trimtab.demo.generate import generate_cloud
    from trimtab.formats.files import read_snapshot
    from trimtab.sandbox.state import read_state

    extras = None
    if state and os.path.exists(state):
        cloud, extras = read_state(state)
        origin = str(state) + (f", not {inputs.snapshot_file}" if inputs.snapshot_file else "")
    elif inputs.snapshot_file:
        cloud, origin = read_snapshot(inputs.snapshot_file), f"a copy of {inputs.snapshot_file}"
    else:
        cloud, origin = generate_cloud(), "a made-up cloud"
    return configured(cloud, inputs.settings, fresh=False), extras, origin
