"""`trimtab doctor`."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from typer import Exit

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab doctor --os-cloud prod --nova-conf nova.conf", "trimtab doctor --config trimtab.conf"
)


def doctor(
    cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    nova_conf: options.NovaConf = None,
    config: options.Config = None,
    style: options.OutputFormat = Format.TEXT,
) -> None:
    """Check a site before its first plan.

    It checks the login, the APIs, the filters, the metrics, the guests that cannot move, and signs
    of several cells or disk stores. It changes nothing. Without --os-cloud, it logs in as the
    service does: with [service_credentials], if that is set. The exit status is 1 if it finds a
    problem.
    """
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.config.environment import service_login
    from trimtab.doctor.examination import examine
    from trimtab.report.doctor import write_examination

    inputs = Inputs(None, cloud, region, nova_conf, config)
    with _login({} if cloud else service_login(inputs.settings)), progress_line() as progress:
        result = examine(
            inputs.settings,
            lambda: inputs.connect(progress),
            lambda connection: inputs.read_cloud(connection, progress, None),
            progress,
        )
    if style is Format.JSON:
        print_json(result)
    else:
        page = new_page(everything=True)
        write_examination(page, result)
        print(page)
    raise Exit(int(bool(result.count("problem"))))


@contextmanager
def _login(variables: Mapping[str, str]) -> Iterator[None]:
    """openstacksdk reads a login only from the process's own environment."""
    from trimtab.config.environment import with_login

    before = dict(os.environ)
    _set_environment(with_login(before, variables) if variables else before)
    try:
        yield
    finally:
        _set_environment(before)


def _set_environment(variables: Mapping[str, str]) -> None:
    for name in os.environ.keys() - variables.keys():
        del os.environ[name]
    os.environ.update(variables)
