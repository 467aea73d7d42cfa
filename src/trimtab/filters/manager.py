"""Run the whole chain: for plans, explanations, checks and the applier alike."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from trimtab.errors import InputError
from trimtab.filters.base import Filter, Refusal
from trimtab.filters.catalogue import ALWAYS, BUILT_IN, filter_named
from trimtab.filters.movability import blockers
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.cluster import Cluster
from trimtab.model.host_state import HostState
from trimtab.model.plan import Rules
from trimtab.model.request import Request
from trimtab.model.snapshot import Instance
from trimtab.text import did_you_mean

_SAME_HOST = Refusal("destination_is_source", "it is on this host now")


class FilterManager:
    """Placement's rules, the cloud's filters and any added ones, and apart from them the manners.

    The cloud's filters are those of the cluster's snapshot; `rules.scheduler` is not read.
    """

    def __init__(self, cluster: Cluster, rules: Rules | None = None) -> None:
        """Raises InputError if a filter is unknown."""
        rules, settings = rules or Rules(), cluster.settings
        self.cluster, self.allow_unverified = cluster, rules.allow_unverified
        self.filters = [kind(cluster) for kind in ALWAYS]
        enabled = [n for n in settings.enabled_filters if n not in settings.ignored_filters]
        for name in dict.fromkeys([*enabled, *rules.added_filters]):
            self.filters.append(_built(name, cluster))
        self.policies: list[Filter] = []
        for name in rules.manners:
            if name not in POLICIES:
                raise InputError(f"rules.manners: unknown {name!r}.{did_you_mean(name, POLICIES)}")
            self.policies += [kind(cluster) for kind in POLICIES[name]]

    def blockers(self, request: Request) -> list[Refusal]:
        """Why the guest cannot move at all."""
        return blockers(self.cluster, request, self.allow_unverified)

    def refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """Every rule that this destination breaks. The guest's own obstacles are not repeated."""
        if host is request.source:
            return [_SAME_HOST]
        return judge(self.filters, request, host)

    def policy_refusals(self, request: Request, host: HostState) -> list[Refusal]:
        """The manners that the move would break."""
        return judge(self.policies, request, host)

    def verdict(self, request: Request, host: HostState) -> list[Refusal]:
        """Obstacles, refusals and objections. The move may be made only if there are none."""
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
        return any(
            applies(each, request) and each.host_facts(request) is None
            for each in (*self.filters, *self.policies)
            if not each.monotone and each.reads is None
        )


def judge(filters: Sequence[Filter], request: Request, host: HostState) -> list[Refusal]:
    """With moves in flight, the host must do both at its fullest and at its emptiest."""
    if not host.unsettled:
        return _judge_view(filters, request, host)
    found: dict[str, Refusal] = {}
    for view in (host.without([request.instance.id]), host.without(host.unsettled)):
        for refusal in _judge_view(filters, request, view):
            found.setdefault(refusal.rule, refusal)
    return list(found.values())


def applies(rule: Filter, request: Request) -> bool:
    try:
        return rule.request_key(request) is not None
    except Exception:  # Then it is asked about each host, which is always right.
        return True


def _judge_view(filters: Iterable[Filter], request: Request, host: HostState) -> list[Refusal]:
    found: list[Refusal] = []
    for each in filters:
        try:
            found += each.refusals(request, host)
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
    if name not in BUILT_IN:
        for shortcut in ("host_facts", "only_hosts", "guest_limit", "pins"):
            setattr(built, shortcut, _or_none(getattr(built, shortcut)))
    return built


def _or_none(shortcut: Callable[[object], object]) -> Callable[[object], object]:
    """A plug-in's shortcut that raises offers nothing. Its verdict on each move still counts."""

    def guarded(subject: object) -> object:
        try:
            return shortcut(subject)
        except Exception:
            return None

    return guarded
