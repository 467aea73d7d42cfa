"""Hosts by their load, and one host's guests, as text."""

from trimtab.load.measures import CPU, MEASURED, RAM
from trimtab.queries.top import STEAL, HostUse, Top, TopGuest, TopHost
from trimtab.report.page import Page
from trimtab.text import counted, memory

_ROWS = 20


def write_top(page: Page, top: Top) -> None:
    lacks_steal = top.by == STEAL and all(host.steal_percent is None for host in top.hosts)
    by = CPU if lacks_steal else top.by
    order = STEAL if by == STEAL else MEASURED[by].label
    hosts, labels = page.first(top.hosts, _ROWS), [MEASURED[name].label for name in top.metrics]
    page.heading(f"Hosts, by {order}")
    page.table(("host", "guests", *labels, "own CPU", "most steal", ""), [*map(_host_row, hosts)])
    page.rest(len(top.hosts), _ROWS)
    for host in hosts:
        if host.guests:
            page.heading(f"{counted(len(host.guests), 'guest')} on {host.name}, by {order}")
            _write_guests(page, host.guests, CPU if top.by == STEAL else top.by)
    notes = ['"own CPU" is what no guest accounts for. "?" is unknown.']
    if lacks_steal:
        notes.append(
            "No guest here has a reading of steal, so the order is by CPU. "
            "Steal comes from Prometheus, with [prometheus] series = libvirt. "
            "`trimtab demo --noisy` makes up a cloud that has it."
        )
    if any(use.percent and use.unmeasured for host in hosts for use in host.use.values()):
        notes.append('With "+", some guests are unmeasured.')
    if any(host.guests for host in hosts):
        notes.append("A guest's CPU and steal are in percent of its own vCPUs.")
    elif all(host.guests is None for host in hosts):
        notes.append("Name a host to see its guests.")
    page.heading(" ".join(notes))


def _host_row(host: TopHost) -> tuple[str, ...]:
    own = host.use[CPU].own_percent
    figures = *map(_load, host.use.values()), _percent(own), _percent(host.steal_percent)
    state = "" if host.state == "in service" else host.state
    return host.name, f"{host.guest_count:,}", *figures, state


def _write_guests(page: Page, guests: list[TopGuest], metric: str) -> None:
    def row(guest: TopGuest) -> tuple[str, ...]:
        use = guest.use[metric]
        amounts = (_amount(metric, each) for each in (use.mean, use.peak))
        figures = _percent(use.host_percent), *amounts, _percent(guest.steal_percent)
        return guest.name or guest.id, *figures, guest.flavor

    shown = page.first(guests, _ROWS)
    notes = [
        f"project {guest.project_id or '?'}" + f", {guest.state}" * (guest.state != "active")
        for guest in shown
    ]
    header = "guest", "of host", MEASURED[metric].label, "peak", "steal", "flavor"
    page.table(header, [*map(row, shown)], notes)
    page.rest(len(guests), _ROWS)


def _load(use: HostUse) -> str:
    return _percent(use.percent) + "+" * (use.percent is not None and use.unmeasured > 0)


def _amount(metric: str, value: float | None) -> str:
    if value is None or metric == CPU:
        return _percent(value)
    return memory(round(value)) if metric == RAM else f"{value:,.1f}"


def _percent(value: float | None) -> str:
    return "?" if value is None else f"{value:.1f}%"
