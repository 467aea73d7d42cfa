"""`trimtab check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from trimtab.cli import options
from trimtab.cli.options import Format

EXAMPLES = options.examples(
    "trimtab check cloud.json plan.json",
    "trimtab check cloud.json",
    "trimtab check --os-cloud prod plan.json",
    "trimtab check cloud.json --failover",
    "trimtab check cloud.json --failover --domain zone --room-only",
)


def check(
    snapshot: options.OptionalSnapshotFile = None,
    plan: Annotated[Path | None, Argument(metavar="PLAN", help="A plan, or a replay.")] = None,
    allow_unverified: options.AllowUnverified = False,
    failover: Annotated[
        bool,
        Option("--failover", help="List the hosts whose guests could not all restart elsewhere."),
    ] = False,
    domain: Annotated[
        str | None,
        Option(
            metavar="KEY",
            help="zone, or a key of aggregate metadata. With --failover, try the loss of each "
            "such domain. Without, also list the anti-affinity groups that share one.",
        ),
    ] = None,
    room_only: Annotated[
        bool,
        Option("--room-only", help="With --failover, exit with 1 only if a guest lacks room."),
    ] = False,
    os_cloud: options.OsCloud = None,
    region: options.OsRegion = None,
    config: options.Config = None,
    nova_conf: options.NovaConf = None,
    style: options.OutputFormat = Format.TEXT,
    everything: options.Everything = False,
) -> None:
    """Find illegal moves, or guests that break a rule.

    With no plan, it lists the guests that their own host would not take again, and allocations
    that are leaked or on the wrong host. With --failover it tries the loss of each host instead,
    after the plan if one is given. The exit status is 1 if it finds anything.
    """
    from trimtab.audit.warnings import snapshot_warnings
    from trimtab.cli.inputs import Inputs
    from trimtab.cli.output import new_page, print_json, progress_line
    from trimtab.errors import InputError
    from trimtab.failover.check import check_failover
    from trimtab.formats.files import read_moves, stray_fields
    from trimtab.model.cluster import Cluster
    from trimtab.model.domains import Domains, require_domain_key
    from trimtab.model.plan import Plan
    from trimtab.model.replay import Replay
    from trimtab.planner.effects import snapshot_after, with_evacuations_as_moves
    from trimtab.queries.check import check_cloud, check_plan, check_spread, require_well_formed
    from trimtab.report import findings
    from trimtab.report.failover import down_hosts, failover_json, write_failover
    from trimtab.report.sharing import sharing_json, write_sharing

    if room_only and not failover:
        raise InputError("--room-only needs --failover")
    if os_cloud and snapshot and not plan:
        read_moves(snapshot)  # Reading a cloud can take minutes, so a wrong file is found first.
        snapshot, plan = None, snapshot
    page = new_page(everything)
    with progress_line() as progress:
        cloud = Inputs(snapshot, os_cloud, region, nova_conf, config).read(None, progress)
        warnings = snapshot_warnings(cloud)
        progress("checking")
        key, domains = domain, None
        if key is None and cloud.spread and not (failover or plan):
            key = cloud.spread.domain
        if key is not None:
            require_domain_key(cloud, key, "[spread] domain" if domain is None else "--domain")
            domains = Domains(Cluster(cloud).hosts, key)
            warnings += domains.warnings()
        document, noun, result, faulty = Plan(moves=[]), "plan", {}, False
        if plan is None and not failover:
            found = check_cloud(cloud)
            faulty = bool(found.violations or found.leaks)
            result = findings.findings_json(len(cloud.instances), found)
            findings.write_findings(page, len(cloud.instances), found)
        elif plan is not None:
            document, was_replayed = read_moves(plan)
            require_well_formed(document)
            noun = "replay" if was_replayed else "plan"
            warnings += stray_fields(plan, Replay if was_replayed else Plan)
            if document.cloud and cloud.cloud and document.cloud.id != cloud.cloud.id:
                warnings.append(f"The {noun} was made for another cloud than the snapshot's.")
            rejections = check_plan(cloud, document, allow_unverified=allow_unverified)
            faulty = bool(rejections)
            count = len(with_evacuations_as_moves(document).moves)
            result = findings.rejections_json(count, rejections)
            findings.write_rejections(page, noun, count, rejections)
        if failover and faulty:
            warnings.append(f"Failover was not checked, since the {noun} cannot run as it is.")
        elif failover:
            unverified = allow_unverified or document.rules.allow_unverified
            exposures = check_failover(cloud, document, allow_unverified=unverified, domain=key)
            faulty = any(each.lacking_room or not room_only for each in exposures)
            down = down_hosts(snapshot_after(cloud, document))
            result |= failover_json(len(cloud.hosts), down, exposures, domains)
            write_failover(page, len(cloud.hosts), down, exposures, domains)
        elif key and not (plan and faulty):
            shared = check_spread(snapshot_after(cloud, document), key)
            faulty = faulty or any(each.could_part for each in shared)
            result |= sharing_json(shared)
            write_sharing(page, key, shared)
    page.bullets("Warnings", warnings)
    if style is Format.JSON:
        print_json(result | {"warnings": warnings})
    else:
        print(page)
    raise Exit(int(faulty))
