"""Run the whole chain: for plans, explanations, checks and the applier alike."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from trimtab.errors import InputError
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.catalogue import ALWAYS, BUILT_IN, filter_named
from trimtab.filters.huge_pages import OrdinaryMemory
from trimtab.filters.movability import Movability
from trimtab.filters.numa import NumaFit
from trimtab.filters.policies.defaults import POLICIES
from trimtab.filters.policies.spreading import KeepSpread
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.text import did_you_mean

_SAME_HOST = Refusal("destination_is_source", "it is on this host now")


class FilterManager:
    """Placement's rules, the cloud's filters and any added ones, and apart from them the policies.

    The cloud's filters are those of the cluster's snapshot; `rules.scheduler` is not read.
    """

    def __init__(self, cluster: Cluster, rules: Rules | None = None) -> None:
        """Raises InputError if a filter is unknown."""
        rules, settings = rules or Rules(), cluster.settings
        self.cluster, self.allow_unverified = cluster, rules.allow_unverified
        self._movability = Movability(cluster, rules)
        self._overrides = rules.overrides
        self.filters = [kind(cluster) for kind in ALWAYS]
        if cluster.numa.is_needed:
            self.filters.append(NumaFit(cluster, rules.allow_unverified))
        if cluster.numa.huge_pools_mb:
            self.filters.append(OrdinaryMemory(cluster))
        enabled = [n for n in settings.enabled_filters if n not in settings.ignored_filters]
        for name in dict.fromkeys([*enabled, *rules.added_filters]):
            self.filters.append(_built(name, cluster))
        self.policies: list[Filter] = []
        for name in rules.manners:
            if name not in POLICIES:
                raise InputError(f"rules.manners: unknown {name!r}.{did_you_mean(name, POLICIES)}")
            self.policies += [kind(cluster) for kind in POLICIES[name]]
        self.spread = KeepSpread(cluster, rules.spread) if rules.spread else None
        if self.spread:
            self.policies.append(self.spread)
        self._reading_guests = [each for each in self.filters if each.reads_guests]

    def blockers(self, request: Request) -> list[Refusal]:
        """Why the guest cannot move at all."""
        found = self._movability.blockers(request)
        return [each for each in found if each.rule not in self._overrides] if found else found

    def overridden(self, request: Request) -> list[Refusal]:
        """The blockers that the rules set aside."""
        return [each for each in self._movability.blockers(request) if each.rule in self._overrides]

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """Every rule that this destination breaks. The guest's own blockers are not repeated."""
        if host is request.source:
            return [_SAME_HOST]
        return judge(self.filters, request, host)

    def refusals_by_guests(self, request: Request, host: HostState) -> list[Refusal]:
        """`refusals`, for a host that has accepted the request and has changed only in guests."""
        return judge(self._reading_guests, request, host)

    def policy_refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """The policies that the move would break."""
        return judge(self.policies, request, host)

    def verdict(self, request: Request, host: HostState) -> list[Refusal]:
        """Blockers and all refusals. The move may be made only if there are none."""
        refused = self.blockers(request) + self.refusals(request, host)
        return refused + self.policy_refusals(request, host)

    def violations(self, guest: Instance) -> list[Refusal]:
        """Why the guest's own host would not take it back, were it lifted off."""
        request = self.cluster.request(guest)
        held = request.source.held_by(request.demand)
        if held != request.demand.resources:
            request.demand = replace(request.demand, resources=held)
        hosting = [each for each in self.filters if not each.moves_only]
        return _judge_view(hosting, request, request.source.without([guest.id]))

    def minds_order(self, request: Request) -> bool:
        """Whether other moves to or from its destination could change the verdict."""
        for each in (*self._reading_guests, *self.policies):
            if each.monotone or each.reads is not None or each is self.spread:
                continue
            if applies(each, request) and each.host_facts(request) is None:
                return True
        return False


def judge(filters: Sequence[Filter], request: Request, host: HostState) -> list[Refusal]:
    """With moves in flight, the host must do both at its fullest and at its emptiest."""
    if not host.unsettled:
        return _judge_view(filters, request, host)
    ident = request.instance.id
    found = _judge_view(filters, request, host.without([ident]) if ident in host.guests else host)
    if ident in host.unsettled or ident not in host.guests:
        # Any other rule that accepts the host at its fullest accepts it with fewer guests too.
        filters = [each for each in filters if each.minds_departures]
    if filters:
        found += _judge_view(filters, request, host.without(host.unsettled))
    if len(found) < 2:
        return found
    by_rule: dict[str, Refusal] = {}
    for refusal in found:
        by_rule.setdefault(refusal.rule, refusal)
    return list(by_rule.values())


def applies(rule: Filter, request: Request) -> bool:
    return rule.request_key(request) is not None


def _judge_view(filters: Iterable[Filter], request: Request, host: HostState) -> list[Refusal]:
    found: list[Refusal] = []
    for each in filters:
        try:
            if each.has_own_refusals:
                found += each.refusals(request, host)
            elif (reason := each.refuses(request, host)) is not None:
                found.append(Refusal(each.name, reason))
        except Exception as error:  # In Nova this fails the whole request.
            found.append(Refusal(each.name, f"the check fails: {str(error)[:200] or repr(error)}"))
    return found


def _built(name: str, cluster: Cluster) -> Filter:
    kind = filter_named(name)
    try:
        built = kind(cluster)
    except Exception as error:
        raise InputError(f"the filter {name} cannot be set up: {error!r}") from None
    built.name = name
    if name in BUILT_IN:
        return built
    from trimtab.filters.plugin import PluginFilter  # It imports logging, which few runs need.

    return PluginFilter(built)
