"""The rules that a move must keep, and the steps in which moves run."""

import collections
import math
import statistics
import types

import numa_fit
from nova_setup import (
    CONF,
    LiveMigrationTask,
    aggregate_metadata_get_by_host,
    exception,
    extra_specs_ops,
)
from nova_view import GROUP_FILTERS, NovaView
from records import get, is_enabled, is_up

STATES = {"live": ("active", "paused"), "cold": ("active", "stopped")}
DISABLED = "COMPUTE_STATUS_DISABLED"
EPSILON = 1e-9  # rounding noise does not put a host over a threshold

Move = collections.namedtuple("Move", "instance source destination kind")


class Cloud(NovaView):
    """Each rule returns the names of those that are broken."""

    def movability(self, id_, kind):
        instance = self.instances[id_]
        state = get(instance, "state", "active")
        known = state in STATES["live"] + STATES["cold"]
        group_filter = GROUP_FILTERS.get(self.group_of.get(id_, {}).get("policy"))
        return [
            rule
            for rule, broken in {
                "state": not known,
                "migration_type": known and state not in STATES[kind],
                "task_state": instance.get("task_state"),
                "locked": instance.get("locked"),
                "optimize": str(get(instance, "metadata", {}).get("optimize")).lower() == "false",
                "source_down": not is_up(self.hosts[self.where[id_]]),
                "group_filter_not_enabled": group_filter and group_filter not in self.filters,
            }.items()
            if broken
        ] + self.demand(id_).blocks[kind]

    def conductor(self, move):
        reasons = []
        if self.hosts[move.source].get("cell") != self.hosts[move.destination].get("cell"):
            reasons.append("cell")
        if move.kind == "live":
            task = types.SimpleNamespace(source=move.source, _get_compute_info=self.node)
            try:
                LiveMigrationTask._check_compatible_with_source_hypervisor(task, move.destination)
            except exception.InvalidHypervisorType:
                reasons.append("hypervisor_type")
            except exception.DestinationHypervisorTooOld:
                reasons.append("hypervisor_version")
        return reasons

    def placement(self, id_, name, used, resources):
        host, d = self.hosts[name], self.demand(id_)
        reasons = []
        for resource, amount in sorted(resources.items()):
            capacity, max_unit = self.inventory[name].get(resource, (0, math.inf))
            if used[resource] + amount > capacity:
                reasons.append(f"capacity:{resource}")
            if amount > max_unit:
                reasons.append(f"max_unit:{resource}")
        traits = set(get(host, "traits", []))
        if not d.required <= traits:
            reasons.append("required_trait")
        if (d.forbidden - {DISABLED}) & traits:
            reasons.append("forbidden_trait")
        if not is_enabled(host) or DISABLED in traits:
            reasons.append("disabled")
        if not is_up(host):
            reasons.append("down")
        aggregates = self.aggregates_of[name]
        uuids = {a.uuid for a in aggregates}
        reasons += [rule for rule, wanted in d.member_of.items() if not wanted & uuids]
        reasons += [rule for rule, barred in d.not_member_of.items() if barred & uuids]
        # A pin that names no aggregate restricts nothing in Nova. The file format still holds it.
        pin = self.instances[id_].get("pinned_availability_zone")
        if pin and "availability_zone" not in d.member_of:
            zoned = any(a.metadata.get("availability_zone") for a in aggregates)
            if zoned or pin != CONF.default_availability_zone:
                reasons.append("leaves_zone")
        return reasons

    def run_filters(self, spec, name, ids, counts_itself=True):
        """Nova's enabled filters on a host that holds these instances, all of them."""
        state, _ = self.view(name, ids)
        group = spec.instance_group
        if group and group.policy == "affinity":
            hosts = {name} if ids.intersection(group.members) else set()
            hosts.update(
                self.where[m]
                for m in group.members
                if m in self.where
                and self.where[m] != name
                and (counts_itself or m != spec.instance_uuid)
            )
            group.hosts = sorted(hosts)
        reasons = []
        for filter_name, host_filter in self.filters.items():
            try:
                if filter_name == "AggregateInstanceExtraSpecsFilter":
                    try_every_value(state, spec.flavor)
                passed = list(host_filter.filter_all([state], spec))
            except Exception:  # in Nova this fails the whole request
                passed = False
            if not passed:
                reasons.append(filter_name)
        return reasons

    def filters_in_step(self, move, spec=None):
        """The filters on the destination at its fullest and at its emptiest during the step."""
        spec, name = spec or self.spec(move.instance), move.destination
        fullest = (self.residents[name] | self.arriving[name]) - {move.instance}
        emptiest = {i for i in self.residents[name] if i not in self.flying}
        reasons = self.run_filters(spec, name, fullest)
        if emptiest != fullest:
            reasons += [r for r in self.run_filters(spec, name, emptiest) if r not in reasons]
        return reasons

    def destination(self, move, spec=None):
        name = move.destination
        if name == move.source:
            return ["destination_is_source"]
        _, used = self.view(name, self.residents[name] | self.arriving[name])
        return (
            self.conductor(move)
            + self.placement(move.instance, name, used, self.demand(move.instance).resources)
            + self.filters_in_step(move, spec)
            + ([] if self.fits_numa_nodes(move) else ["numa"])
        )

    def fits_numa_nodes(self, move):
        """A host with no `numa_cells` is not judged."""
        is_judged = "numa_cells" in self.hosts[move.destination] and self.numa_wanted(move.instance)
        return not is_judged or self.numa_claim(move) is not None

    def numa_claim(self, move):
        """With the destination at its fullest."""
        host, wanted = self.hosts[move.destination], self.numa_wanted(move.instance)
        if not (wanted and "numa_cells" in host):
            return None
        claims = self.numa_claims[move.destination].values()
        topology = numa_fit.with_claims(numa_fit.host_topology(host["numa_cells"]), claims)
        present = self.numa_claims[move.source].get(move.instance)
        return numa_fit.claim(topology, wanted, host, present if move.kind == "live" else None)

    def minds_neighbours(self, id_):
        """Can a filter refuse this instance for who else is there, yet accept the newcomer?"""
        instance = self.instances[id_]
        return (
            id_ in self.group_of
            or instance.get("scheduler_hints")
            or any(
                ":" not in key or key.startswith("capabilities:")
                for key in self.flavor(instance["flavor"]).extra_specs
            )
        )

    def start(self, move):
        """Add a move to the step in progress, or say why it cannot join."""
        if move.instance not in self.instances:
            return ["unknown_instance"]
        if move.destination not in self.hosts:
            return ["unknown_host"]
        if move.instance in self.flying:
            return ["already_moving"]
        if move.source != self.where[move.instance]:
            return ["wrong_source"]
        if reasons := self.movability(move.instance, move.kind) + self.destination(move):
            return reasons
        neighbours = [
            i
            for i in self.arriving[move.source] | self.arriving[move.destination]
            if move.kind == "cold" or self.minds_neighbours(i)
        ]
        self.flying[move.instance] = move
        self.arriving[move.destination].add(move.instance)
        if any(self.filters_in_step(self.flying[i]) for i in neighbours):
            del self.flying[move.instance]
            self.arriving[move.destination].remove(move.instance)
            return ["breaks_earlier_move"]
        if claim := self.numa_claim(move):
            self.numa_claims[move.destination][move.instance] = claim
        return []

    def finish_step(self):
        for move in self.flying.values():
            self.residents[move.source].remove(move.instance)
            self.residents[move.destination].add(move.instance)
            self.where[move.instance] = move.destination
            self.numa_claims[move.source].pop(move.instance, None)
        self.flying.clear()
        self.arriving.clear()

    def figures(self, metric=None, threshold=None):
        result = {}
        counted = [n for n, host in self.hosts.items() if is_up(host) and is_enabled(host)]
        for kind, field, size in (("cpu", "cpu_percent", "vcpus"), ("ram", "ram_mb", "memory_mb")):
            values, unknown = [], 0
            for name in counted:
                loads = []
                for id_ in self.residents[name]:
                    instance = self.instances[id_]
                    load = get(instance, "usage", {}).get(field)
                    if load is None:
                        unknown += 1
                    else:
                        scale = self.flavors[instance["flavor"]]["vcpus"] if kind == "cpu" else 100
                        loads.append(load * scale)
                if self.hosts[name][size]:
                    values.append(math.fsum(loads) / self.hosts[name][size])
            result[kind] = {
                "max": max(values, default=0.0),
                "mean": statistics.fmean(values or [0.0]),
                "stdev": statistics.pstdev(values or [0.0]),
                "instances_unknown": unknown,
            }
            if kind == metric:
                excess = [v - threshold for v in values if v > threshold + EPSILON]
                result.update(hosts_over=len(excess), total_excess=math.fsum(excess))
        return result


def try_every_value(state, flavor):
    """Raise if the aggregate filter could. It walks a set, so in Nova hash order decides."""
    metadata = aggregate_metadata_get_by_host(state) if flavor.extra_specs else {}
    for key, wanted in flavor.extra_specs.items():
        scope, colon, rest = key.partition(":")
        if not colon or scope == "aggregate_instance_extra_specs":
            for value in metadata.get(rest if colon else key, ()):
                extra_specs_ops.match(value, wanted)
