"""The `trimtab` command. Each command imports what it needs when it runs, so help is instant."""

import errno
import gc
import io
import os
import sys
from copy import copy
from functools import partial
from typing import Annotated, NoReturn

import typer

from trimtab.cli import (
    apply,
    capacity,
    check,
    db,
    demo,
    doctor,
    drain,
    evacuate,
    explain,
    history,
    maintain,
    options,
    pause,
    place,
    plan,
    replay,
    report,
    sandbox,
    serve,
    snapshot,
    strategies,
    top,
    topology,
    undo,
)
from trimtab.cli.repeated_flags import StrictCommand
from trimtab.errors import InputError, TrimtabError

app = typer.Typer(
    no_args_is_help=True,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=options.examples("trimtab demo", "trimtab plan --os-cloud prod -p threshold=60"),
)

_command = partial(app.command, cls=StrictCommand)
_command(epilog=demo.EXAMPLES)(demo.demo)
_command(epilog=doctor.EXAMPLES)(doctor.doctor)
_command(epilog=snapshot.EXAMPLES)(snapshot.snapshot)
_command(epilog=top.EXAMPLES)(top.top)
_command(epilog=plan.EXAMPLES)(plan.plan)
_command(epilog=drain.EXAMPLES)(drain.drain)
_command(epilog=evacuate.EXAMPLES)(evacuate.evacuate)
_command(epilog=maintain.EXAMPLES)(maintain.maintain)
_command(epilog=undo.EXAMPLES)(undo.undo)
_command(epilog=explain.EXAMPLES)(explain.explain)
_command(epilog=check.EXAMPLES)(check.check)
_command(epilog=report.EXAMPLES)(report.report)
_command(epilog=replay.EXAMPLES)(replay.replay)
_command(epilog=apply.EXAMPLES)(apply.apply)
_command(epilog=history.EXAMPLES)(history.history)
_command(epilog=topology.EXAMPLES)(topology.topology)
_command(epilog=place.EXAMPLES)(place.place)
_command(epilog=capacity.EXAMPLES)(capacity.capacity)
_command(epilog=sandbox.EXAMPLES)(sandbox.sandbox)
_command(epilog=strategies.EXAMPLES)(strategies.strategies)
_command(epilog=serve.EXAMPLES)(serve.serve)
_command(epilog=pause.PAUSE_EXAMPLES)(pause.pause)
_command(epilog=pause.RESUME_EXAMPLES)(pause.resume)
app.add_typer(db.db, name="db")


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trimtab {version('trimtab')}")
        raise typer.Exit


@app.callback()
def _common(
    _version: Annotated[
        bool,
        typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """A resource scheduler for OpenStack: the fewest migrations that Nova will accept.

    Exit status: 0 done, 1 something was found or failed, 2 bad input, 3 the cloud or its metrics
    cannot be read.
    """


def main() -> None:
    gc.set_threshold(1_000_000)  # A large snapshot makes each collection long, and has no garbage.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # NumPy's threads only slow its import.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        run()
    finally:
        gc.freeze()  # Or Python walks through every guest once more as it exits.


def run() -> None:
    """Ends in SystemExit."""
    try:
        try:
            _only_the_named_command()(prog_name="trimtab")
        finally:
            sys.stdout.flush()
    except TrimtabError as error:
        _fail(error)
    except BrokenPipeError:  # As after `| head`.
        _drop_output()
        sys.exit(141)
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        _drop_output()
        _fail(InputError(f"{error.filename or 'the output'} cannot be written: {error.strerror}"))


def _only_the_named_command() -> typer.Typer:
    """Typer builds the parser of every command that it has, and one is enough."""
    named = [
        command
        for command in app.registered_commands
        if command.callback and [command.callback.__name__] == sys.argv[1:2]
    ]
    if not named:
        return app
    smaller = copy(app)
    smaller.registered_commands, smaller.registered_groups = named, []
    return smaller


def _fail(error: TrimtabError) -> NoReturn:
    from trimtab.cli.output import note_error

    note_error(str(error))
    sys.exit(error.exit_status)


def _drop_output() -> None:
    """Or Python would try to write the rest as it exits, and complain again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
