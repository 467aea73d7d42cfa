"""`trimtab topology`."""

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples("trimtab topology cloud.json", "trimtab topology --os-cloud prod")


def topology(
    snapshot: options.OptionalSnapshotFile = None,
    os_cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Show how hosts are grouped, and likely mistakes."""
    from msgspec.structs import asdict

    from trimtab.audit.warnings import snapshot_warnings
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.queries import topology as audit
    from trimtab.report.topology import write_topology

    with progress_line() as progress:
        cloud = Inputs(snapshot, os_cloud, region, nova_conf, config).read(None, progress)
        progress("trying each flavor")
        found, warnings = audit.topology(cloud), snapshot_warnings(cloud)
    if style is Format.JSON:
        print_json(asdict(found) | {"warnings": warnings})
        return
    page = new_page(everything)
    write_topology(page, found)
    page.bullets("Warnings", warnings)
    print(page)
