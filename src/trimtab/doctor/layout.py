"""Look for signs of cells and disk stores that the configuration does not list."""

from collections import defaultdict
from collections.abc import Iterator

from trimtab.audit.warnings import unlisted_stores
from trimtab.cloud.client.api import Api
from trimtab.doctor.finding import Finding, ok, problem, sentence, warning
from trimtab.errors import CloudError
from trimtab.model.snapshot import Snapshot
from trimtab.text import counted, listed

_ROW_IDS = (2, 52)  # The last microversion that shows the ids of a cell's own database.
_LIST_CELLS = "Run `nova-manage cell_v2 list_hosts`, and list each cell's hosts under [cells]."


def hosts_with_one_id(nova: Api) -> list[list[str]]:
    """Each cell numbers its own rows, so hosts that have the same id are in different cells."""
    query = {"binary": "nova-compute"}
    by_id: defaultdict[object, list[str]] = defaultdict(list)
    with nova.expecting("/os-services"):
        for service in nova.field("/os-services", "services", query, version=_ROW_IDS):
            by_id["service", service["id"]].append(service["host"])
    with nova.expecting("/os-hypervisors/detail"):  # The first page is enough for a sign.
        for node in nova.field("/os-hypervisors/detail", "hypervisors", version=_ROW_IDS):
            by_id["hypervisor", node["id"]].append(node["service"]["host"])
    return [hosts for hosts in by_id.values() if len(hosts) > 1]


def check_cells(snapshot: Snapshot, nova: Api) -> Iterator[Finding]:
    if snapshot.unread_hosts:
        text = f"A cell is down, so these hosts were not read: {listed(snapshot.unread_hosts)}."
        yield problem("cells", text, "Repair the cell's database, and run this again.")
        return
    try:
        yield judge_cells(snapshot, hosts_with_one_id(nova))
    except CloudError as error:
        yield warning("cells", f"Cells could not be looked for. {sentence(error)}", _LIST_CELLS)


def judge_cells(snapshot: Snapshot, apart: list[list[str]]) -> Finding:
    """The hosts of each list in `apart` are known to be in different cells."""
    cell_of = {host.name: host.cell for host in snapshot.hosts}
    for hosts in apart:
        known = [host for host in hosts if host in cell_of]
        if len({cell_of[host] for host in known}) < len(known):
            text = (
                f"The hosts {listed(known)} have the same database id, so they are in different "
                "cells. trimtab does not know this, and would plan moves that Nova refuses."
            )
            return problem("cells", text, _LIST_CELLS)
    if cells := set(cell_of.values()) - {None}:
        text = f"The hosts are in {counted(len(cells), 'known cell')}."
        if rest := [host for host, cell in cell_of.items() if cell is None]:
            text += f" These hosts are in none, so they count as one more: {listed(rest)}."
            return warning("cells", text, _LIST_CELLS)
        return ok("cells", text)
    return ok("cells", "There is no sign of a second cell. No API can prove that there is none.")


def check_storage(snapshot: Snapshot) -> Finding:
    if groups := unlisted_stores(snapshot):
        return problem(
            "storage",
            f"The hosts seem to use several disk stores: {listed(groups)}.",
            "List each store's hosts under [storage_domains]. Nova does not keep a guest's disk "
            "in its store.",
        )
    text = "The sizes of the hosts' disks show no sign of stores that are not listed."
    if domains := sorted({host.storage_domain for host in snapshot.hosts if host.storage_domain}):
        text += f" The listed ones are {listed(domains)}."
    return ok("storage", text)
