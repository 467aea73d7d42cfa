"""Where one guest may go, and which rule closes each of the other hosts."""

from collections import Counter
from collections.abc import Mapping
from typing import Any, NamedTuple

from msgspec.structs import replace

from trimtab.audit.warnings import snapshot_warnings
from trimtab.filters.base import Refusal
from trimtab.filters.manager import FilterManager
from trimtab.model.cluster import Cluster
from trimtab.model.snapshot import Instance, MigrationType, Snapshot
from trimtab.strategies.evacuate.relocating import UrgentParameters
from trimtab.strategies.parameters import parse_values
from trimtab.tenants.planning import PlannedTerms


def _lifts_a_rule(name: str) -> bool:
    usual = UrgentParameters()
    if not isinstance(value := getattr(usual, name), bool):
        return False
    return replace(usual, **{name: not value}).rules(None) != usual.rules(None)


RULE_PARAMETERS = tuple(filter(_lifts_a_rule, UrgentParameters.__struct_fields__))
"""The strategies' parameters that change a verdict."""

_OTHER_PARAMETERS = set(UrgentParameters.__struct_fields__).difference(RULE_PARAMETERS)


class RuleEffect(NamedTuple):
    """How many hosts one rule refuses for a guest, and how many are left after it."""

    rule: str
    refuses: int  # Hosts, whatever the other rules say.
    leaves: int  # Hosts, after this rule and those before it.
    example: str


class Explanation(NamedTuple):
    """The hosts that accept one guest, and the reasons why the others do not."""

    instance: Instance
    migration_type: MigrationType
    immovable: list[Refusal]
    accepted: list[str]
    rejected: dict[str, list[Refusal]]  # The reasons in `immovable` come first under each host.
    avoided: dict[str, list[Refusal]]  # Accepted hosts that strategies pass over by default.
    stages: list[RuleEffect]
    warnings: list[str]


def explain(
    snapshot: Snapshot,
    instance: str,
    *,
    migration_type: MigrationType | None = None,
    allow_unverified: bool = False,
    parameters: Mapping[str, Any] | None = None,
) -> Explanation:
    """Judge every host for one guest, given by its id or unique name. Raises InputError.

    `parameters` are those of a strategy that lift a rule, such as `cross_zones`.
    """
    values = parse_values(UrgentParameters, parameters or {}, "explain", _OTHER_PARAMETERS)
    if allow_unverified:
        values["allow_unverified"] = True
    given = UrgentParameters(**values)
    cluster = Cluster(snapshot)
    manager = FilterManager(cluster, given.rules(snapshot.scheduler))
    request = cluster.request(cluster.find_instance(instance), migration_type)
    immovable = manager.blockers(request)
    refused = {host.name: manager.refusals(request, host) for host in cluster.hosts}
    accepted = [] if immovable else [name for name, refusals in refused.items() if not refusals]
    held = PlannedTerms(cluster, snapshot.terms).holds_back(request.instance)
    policy_refusals = {
        name: held + manager.policy_refusals(request, cluster.host_named[name]) for name in accepted
    }
    others = [refusals for name, refusals in refused.items() if name != request.source.name]
    return Explanation(
        request.instance,
        request.migration_type,
        immovable,
        accepted,
        {name: immovable + found for name, found in refused.items() if immovable or found},
        {name: found for name, found in policy_refusals.items() if found},
        _stages(others, [rule.name for rule in manager.filters]),
        [*(f"Plans do not move it now: {each}." for each in held), *snapshot_warnings(snapshot)],
    )


def _stages(verdicts: list[list[Refusal]], chain: list[str]) -> list[RuleEffect]:
    counts = Counter(refusal.rule for refusals in verdicts for refusal in refusals)
    examples = {each.rule: each.reason for refusals in reversed(verdicts) for each in refusals}
    positions = {name: position for position, name in enumerate(chain)}
    stages = []
    for rule in sorted(counts, key=lambda rule: positions.get(rule.partition(":")[0], 0)):
        verdicts = [found for found in verdicts if all(each.rule != rule for each in found)]
        stages.append(RuleEffect(rule, counts[rule], len(verdicts), examples[rule]))
    return stages
