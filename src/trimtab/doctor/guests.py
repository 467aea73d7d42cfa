"""Find the guests that have no fresh metrics, those that cannot move, and terms with no guest."""

from collections import defaultdict
from collections.abc import Iterator

from trimtab.doctor.finding import Finding, ok, problem, sentence, warning
from trimtab.errors import TrimtabError
from trimtab.filters.movability import Movability
from trimtab.metrics.readings import Source
from trimtab.model.cluster import Cluster
from trimtab.model.plan import Rules
from trimtab.model.snapshot import Snapshot
from trimtab.tenants.planning import terms_warnings
from trimtab.text import counted, listed

_ENOUGH, _TOO_FEW = 0.95, 0.5  # Of the running guests. A few are always too new to have samples.
_SET_A_SOURCE = "Set [prometheus] url, or add Gnocchi or Aetos to the catalogue."
_WAIT = "Wait until the operation ends. If it never does, see `openstack server event list`."
_COLD = "Stop the guest or move it cold, at a time that its owner agrees to."
_REMEDIES = {
    "state": "Repair, resume or delete the guest, or confirm its resize.",
    "power_state": "Reboot or stop the guest, so that Nova and the hypervisor agree.",
    "task_state": _WAIT,
    "already_moving": _WAIT,
    "locked": "If the guest may move, run `openstack server unlock`.",
    "optimize": "If the guest may move, run `openstack server unset --property optimize`.",
    "source_down": "Repair the host, or fence it and run `trimtab evacuate`.",
    "group_filter_not_enabled": "Add that filter to Nova's enabled_filters.",
    "group_weigher_not_enabled": "Add that weigher to Nova's weight_classes.",
    "unverified": "To let Nova decide whether the guest fits, plan with allow_unverified=true.",
    "sriov_port": "If the guest may lose that network for a while, set allow_sriov_ports=true.",
    "encrypted_volume": "Let trimtab's user read the key, and set allow_encrypted_volumes=true.",
    "tunnelled_block_migration": "Use live_migration_with_native_tls in place of the tunnel.",
    "pci_passthrough": _COLD,
    "memory_encryption": _COLD,
    "vtpm": _COLD,
}
_OTHERWISE = "Change what the reason names, or leave the guest where it is."


def no_source() -> Finding:
    text = "No source of metrics was found. Drains work, but balancing by measured load does not."
    return warning("metrics", text, _SET_A_SOURCE)


def failed_source(error: TrimtabError) -> Finding:
    remedy = "Check [metrics] and [prometheus], and that the guests are polled every 300 seconds."
    return problem("metrics", sentence(error), remedy)


def check_metrics(measured: Snapshot, source: Source) -> Iterator[Finding]:
    """A sample is fresh if a plan would use it."""
    running = [guest for guest in measured.instances if guest.state == "active"]
    if not running:
        text = f"No guest is running, so {source.name} could not be checked."
        yield warning("metrics", text, "Start a guest, wait ten minutes, and run this again.")
        return
    for label, figure in (("CPU", "cpu_percent"), ("RAM", "ram_mb")):
        lacking = [guest for guest in running if guest.usage.figure(figure) is None]
        fresh = len(running) - len(lacking)
        text = (
            f"{source.name} has fresh {label} samples for {fresh:,} of "
            f"{counted(len(running), 'running guest')} ({100 * fresh // len(running)}%)."
        )
        if fresh >= _ENOUGH * len(running):
            yield ok("metrics", text)
            continue
        hosts = listed(sorted({guest.host for guest in lacking}))
        text += f" Samples are missing for {listed((guest.label for guest in lacking), 3)}."
        remedy = f"Check Ceilometer's agent or the libvirt exporter on {hosts}."
        is_grave = label == "CPU" and fresh < _TOO_FEW * len(running)
        yield (problem if is_grave else warning)("metrics", text, remedy)


def check_movability(snapshot: Snapshot) -> Iterator[Finding]:
    cluster = Cluster(snapshot)
    movability, held = Movability(cluster, Rules()), set[str]()
    by_rule: defaultdict[str, dict[str, tuple[str, str]]] = defaultdict(dict)
    for guest in snapshot.instances:
        for refusal in movability.blockers(cluster.request(guest)):
            by_rule[refusal.rule][guest.id] = guest.label, refusal.reason
            held.add(guest.id)
    total = len(snapshot.instances)
    yield ok("guests", f"{total - len(held):,} of {counted(total, 'guest')} may be moved.")
    for rule, guests in sorted(by_rule.items(), key=lambda pair: -len(pair[1])):
        label, reason = next(iter(guests.values()))
        text = f"{label} cannot move: {reason}."
        if others := [name for name, _ in guests.values()][1:]:
            text += f" The same rule ({rule}) holds {counted(len(others), 'other guest')}: "
            text += f"{listed(others, 3)}."
        yield warning("guests", text, _REMEDIES.get(rule, _OTHERWISE))


def check_terms(snapshot: Snapshot) -> Iterator[Finding]:
    remedy = "Compare that section with `openstack server show` for one of its guests."
    return (warning("terms", text, remedy) for text in terms_warnings(snapshot))
