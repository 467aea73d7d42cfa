"""A snapshot as Nova's own objects."""

import collections
import json
import types

import numa_fit
from nova_setup import (
    CONF,
    FILTERS,
    SUPERSEDED,
    HostState,
    ResourceRequest,
    Stats,
    exception,
    hardware,
    objects,
    request_filter,
    timeutils,
)
from records import BadInput, get, inventories, is_enabled, is_up, need, table, uuid_of

GROUP_FILTERS = {
    "affinity": "ServerGroupAffinityFilter",
    "anti-affinity": "ServerGroupAntiAffinityFilter",
    "soft-affinity": None,
    "soft-anti-affinity": None,
}
OPTIONS = {  # key of the snapshot's `scheduler` -> section of nova.conf
    "enabled_filters": "filter_scheduler",
    "default_availability_zone": None,
    "max_instances_per_host": "filter_scheduler",
    "max_io_ops_per_host": "filter_scheduler",
    "isolated_hosts": "filter_scheduler",
    "isolated_images": "filter_scheduler",
    "restrict_isolated_hosts_to_isolated_images": "filter_scheduler",
    "image_properties_default_architecture": "filter_scheduler",
    "enable_isolated_aggregate_filtering": "scheduler",
    "limit_tenants_to_placement_aggregate": "scheduler",
    "placement_aggregate_required_for_tenants": "scheduler",
    "image_metadata_prefilter": "scheduler",
    "skip_hypervisor_version_check_on_lm": "workarounds",
    "packing_host_numa_cells_allocation_strategy": "compute",
}
AGGREGATE_PREFILTERS = {
    "tenant_aggregate": request_filter.require_tenant_aggregate,
    "availability_zone": request_filter.map_az_to_placement_aggregate,
    "isolated_aggregate": request_filter.isolate_aggregates,
}
TRAIT_PREFILTERS = (
    request_filter.compute_status_filter,
    request_filter.transform_image_metadata,
    request_filter.accelerators_filter,
    request_filter.packed_virtqueue_filter,
    request_filter.ephemeral_encryption_filter,
    request_filter.virtio_sound_filter,
    request_filter.tpm_secret_security_filter,
)


class NovaView:
    """One snapshot. Nova's configuration is global, so only the newest view is usable."""

    def __init__(self, snapshot):
        need(snapshot, "snapshot", version=int, hosts=list, flavors=list, instances=list)
        if snapshot["version"] != 1:
            raise BadInput("snapshot: version is not 1")
        self.hosts = table(snapshot, "hosts", "name", vcpus=int, memory_mb=int, disk_gb=int)
        self.flavors = table(snapshot, "flavors", "name", vcpus=int, ram_mb=int, disk_gb=int)
        self.images = table(snapshot, "images", "id")
        self.instances = table(snapshot, "instances", "id", host=str, flavor=str)
        self._configure(get(snapshot, "scheduler", {}))
        self._load_aggregates(table(snapshot, "aggregates", "name"))
        self.inventory = {name: inventories(host) for name, host in self.hosts.items()}

        self.where = {}
        self.residents = {name: set() for name in self.hosts}
        for id_, instance in self.instances.items():
            if instance["host"] not in self.hosts or instance["flavor"] not in self.flavors:
                raise BadInput(f"instance {id_}: its host or flavor is not in the snapshot")
            self.where[id_] = instance["host"]
            self.residents[instance["host"]].add(id_)

        self.group_of = {}
        for id_, group in table(snapshot, "server_groups", "id", policy=str).items():
            if group["policy"] not in GROUP_FILTERS:
                raise BadInput(f"server group {id_}: unknown policy {group['policy']}")
            for member in get(group, "members", []):
                if self.group_of.setdefault(member, group) is not group:
                    raise BadInput(f"instance {member} is in two server groups")

        self.flying = {}  # the accepted moves of the step in progress, by instance
        self.arriving = collections.defaultdict(set)
        self._flavors, self._images, self._groups = {}, {}, {}
        self._amounts, self._demands, self._states = {}, {}, {}
        self.numa_claims = {name: self._stated_claims(name) for name in self.hosts}

    def _stated_claims(self, name):
        """By instance, on a host that has `numa_cells`."""
        claims = {}
        if "numa_cells" in self.hosts[name]:
            topology = numa_fit.host_topology(self.hosts[name]["numa_cells"])
            for id_ in sorted(self.residents[name]):
                if wanted := self.numa_wanted(id_):
                    need(self.instances[id_], f"instance {id_}", numa_cells=dict)
                    stated = self.instances[id_]["numa_cells"]
                    claims[id_] = numa_fit.claim_as_stated(id_, topology, wanted, stated)
                    topology = numa_fit.with_claims(topology, [claims[id_]])
        return claims

    def numa_wanted(self, id_):
        """A new object each time, since a fit changes it. None if the instance needs no fit."""
        instance = self.instances[id_]
        flavor, image = self.flavor(instance["flavor"]), self.image(instance.get("image"))
        return hardware.numa_get_constraints(flavor, image)

    def _configure(self, scheduler):
        for key, section in OPTIONS.items():
            CONF.clear_override(key, group=section)
            if scheduler.get(key) is not None:
                CONF.set_override(key, scheduler[key], group=section)
        names = [n for n in CONF.filter_scheduler.enabled_filters if n not in SUPERSEDED]
        if unknown := [n for n in names if n not in FILTERS]:
            raise BadInput(f"not a filter of this Nova: {', '.join(unknown)}")
        # The destination's own claim makes the NUMA filter's check, enabled or not.
        self.filters = {n: FILTERS[n]() for n in names if n != "NUMATopologyFilter"}

    def _load_aggregates(self, records):
        self.aggregates = []
        self.aggregates_of = collections.defaultdict(list)
        for n, (name, record) in enumerate(records.items()):
            aggregate = objects.Aggregate(
                id=n,
                uuid=uuid_of(name),
                name=name,
                hosts=get(record, "hosts", []),
                metadata=get(record, "metadata", {}),
            )
            self.aggregates.append(aggregate)
            for host in aggregate.hosts:
                self.aggregates_of[host].append(aggregate)
        # The two database queries that the pre-filters make, answered from the snapshot.
        objects.AggregateList.get_by_metadata = self._by_metadata
        objects.AggregateList.get_non_matching_by_metadata_keys = self._non_matching

    def _select(self, wanted):
        """Aggregates with a wanted metadata row. Like Nova's query, it keeps only those rows."""
        rows = ((a, {k: v for k, v in a.metadata.items() if wanted(k, v)}) for a in self.aggregates)
        return [types.SimpleNamespace(uuid=a.uuid, metadata=kept) for a, kept in rows if kept]

    def _by_metadata(self, context, key=None, value=None):
        return self._select(lambda k, v: key in (None, k) and v == value)

    def _non_matching(self, context, ignored, prefix, value):
        return self._select(lambda k, v: k.startswith(prefix) and v == value and k not in ignored)

    # Nova's objects, built on first use

    def flavor(self, name):
        if name not in self._flavors:
            f = self.flavors[name]
            self._flavors[name] = objects.Flavor(
                id=len(self._flavors),
                flavorid=name,
                name=name,
                vcpus=f["vcpus"],
                memory_mb=f["ram_mb"],
                root_gb=f["disk_gb"],
                swap=get(f, "swap_mb", 0),
                ephemeral_gb=get(f, "ephemeral_gb", 0),
                extra_specs=get(f, "extra_specs", {}),
            )
        return self._flavors[name]

    def image(self, id_):
        if id_ not in self._images:
            meta = {"properties": get(self.images.get(id_, {}), "properties", {})}
            self._images[id_] = objects.ImageMeta.from_dict({**meta, "id": id_} if id_ else meta)
        return self._images[id_]

    def group(self, id_):
        record = self.group_of.get(id_)
        if record is None:
            return None
        if record["id"] not in self._groups:
            self._groups[record["id"]] = objects.InstanceGroup(
                uuid=record["id"],
                policy=record["policy"],
                policies=[record["policy"]],
                members=get(record, "members", []),
                hosts=[],
                _rules={k: str(v) for k, v in get(record, "rules", {}).items() if v is not None},
            )
        return self._groups[record["id"]]

    def spec(self, id_):
        """The RequestSpec of a move: the one kept from boot, less any forced host."""
        instance = self.instances[id_]
        hints = get(instance, "scheduler_hints", {})
        return objects.RequestSpec(
            instance_uuid=id_,
            project_id=instance.get("project_id"),
            num_instances=1,
            flavor=self.flavor(instance["flavor"]),
            image=self.image(instance.get("image")),
            is_bfv=get(instance, "volume_backed", False),
            availability_zone=instance.get("pinned_availability_zone"),
            scheduler_hints={k: [v] if isinstance(v, str) else v for k, v in hints.items()},
            instance_group=self.group(id_),
            numa_topology=None,
            pci_requests=None,
            force_hosts=None,
            force_nodes=None,
            ignore_hosts=[self.where[id_]],
            retry=None,
            requested_destination=None,
            requested_resources=[],
            request_level_params=objects.RequestLevelParams(),
        )

    def amounts(self, id_, host):
        """What an instance holds in Placement on a host."""
        instance = self.instances[id_]
        pcpu = "PCPU" in self.inventory[host]
        key = (instance["flavor"], instance.get("image"), bool(instance.get("volume_backed")), pcpu)
        if key not in self._amounts:
            try:
                request = ResourceRequest.from_request_spec(self.spec(id_), pcpu)
            except (exception.NovaException, ValueError) as error:
                raise BadInput(
                    f"instance {id_}: Nova refuses its flavor or image: {error}"
                ) from error
            self._amounts[key] = request.merged_resources()
        return self._amounts[key]

    def demand(self, id_):
        """What Nova would ask of Placement, and what it refuses before it asks."""
        instance = self.instances[id_]
        key = tuple(
            instance.get(k)
            for k in ("flavor", "image", "volume_backed", "pinned_availability_zone")
        )
        if CONF.scheduler.limit_tenants_to_placement_aggregate:
            key += (instance.get("project_id"),)
        if key in self._demands:
            return self._demands[key]
        self.amounts(id_, self.where[id_])  # reports an impossible flavor or image
        spec = self.spec(id_)
        d = types.SimpleNamespace(member_of={}, not_member_of={}, blocks={"live": [], "cold": []})
        for rule, prefilter in AGGREGATE_PREFILTERS.items():
            spec.requested_destination = wanted = objects.Destination()
            try:
                prefilter(None, spec)
            except exception.RequestFilterFailed:
                d.member_of[rule] = set()
            if wanted.aggregates:
                d.member_of[rule] = set(wanted.aggregates[0].split(","))
            if wanted.forbidden_aggregates:
                d.not_member_of[rule] = set(wanted.forbidden_aggregates)
        for prefilter in TRAIT_PREFILTERS:
            prefilter(None, spec)
        request = ResourceRequest.from_request_spec(spec)
        d.resources = request.merged_resources()
        d.required = set(spec.root_required) | request.all_required_traits
        d.forbidden = set(spec.root_forbidden).union(
            *(group.forbidden_traits for group in request._rg_by_id.values())
        )

        flavor, image = spec.flavor, spec.image
        pci = bool(flavor.extra_specs.get("pci_passthrough:alias"))
        if flavor.extra_specs.get("accel:device_profile"):
            d.blocks["live"].append("accelerator")
            d.blocks["cold"].append("accelerator")
        if pci:
            d.blocks["live"].append("pci_passthrough")
        if hardware.get_mem_encryption_constraint(flavor, image):
            d.blocks["live"].append("memory_encryption")
        if (
            hardware.get_vtpm_constraint(flavor, image)
            and hardware.get_tpm_secret_security_constraint(flavor) != "host"
        ):
            d.blocks["live"].append("vtpm")
        d.has_pci = pci
        d.partly_judged = pci or hardware.numa_get_constraints(flavor, image) is not None
        self._demands[key] = d
        return d

    def node(self, name):
        capabilities = get(self.hosts[name], "capabilities", {})
        return types.SimpleNamespace(
            hypervisor_type=get(capabilities, "hypervisor_type", "QEMU"),
            hypervisor_version=get(capabilities, "hypervisor_version", 8002000),
        )

    def view(self, name, ids):
        """(HostState, Placement usage) of a host, were exactly these instances on it."""
        resizing = frozenset(
            i
            for i in ids & self.flying.keys()
            if self.flying[i].kind == "cold" and self.flying[i].source == name
        )
        key = (name, frozenset(ids), resizing)
        if key in self._states:
            return self._states[key]
        if len(self._states) > 20000:
            self._states.clear()
        host = self.hosts[name]
        reserved, capabilities = get(host, "reserved", {}), get(host, "capabilities", {})
        vcpus, ram, disk = (get(reserved, k, 0) for k in ("vcpus", "memory_mb", "disk_gb"))
        used, stats = collections.Counter(), Stats()
        for id_ in ids:
            instance = self.instances[id_]
            flavor = self.flavors[instance["flavor"]]
            used.update(self.amounts(id_, name))
            vcpus += flavor["vcpus"]
            ram += flavor["ram_mb"]
            disk += get(flavor, "ephemeral_gb", 0) + get(flavor, "swap_mb", 0) // 1024
            disk += 0 if instance.get("volume_backed") else flavor["disk_gb"]
            stats.update_stats_for_instance(
                {
                    "uuid": id_,
                    "vm_state": get(instance, "state", "active"),
                    "os_type": None,
                    "task_state": "resize_migrating"
                    if id_ in resizing
                    else instance.get("task_state"),
                    "project_id": instance.get("project_id"),
                }
            )
        cpu_info = get(capabilities, "cpu_info", {})
        supported = get(capabilities, "supported_instances", [["x86_64", "kvm", "hvm"]])
        compute = objects.ComputeNode(
            uuid=uuid_of(name),
            host=name,
            host_ip=capabilities.get("host_ip"),
            hypervisor_hostname=get(capabilities, "hypervisor_hostname", name),
            vcpus=host["vcpus"],
            vcpus_used=vcpus,
            memory_mb=host["memory_mb"],
            free_ram_mb=host["memory_mb"] - ram,
            local_gb=host["disk_gb"],
            local_gb_used=disk,
            free_disk_gb=host["disk_gb"] - disk,
            cpu_info=cpu_info if isinstance(cpu_info, str) else json.dumps(cpu_info),
            supported_hv_specs=[objects.HVSpec.from_list(s) for s in supported],
            stats={k: str(v) for k, v in {**get(capabilities, "stats", {}), **stats}.items()},
            cpu_allocation_ratio=get(host, "cpu_allocation_ratio", 4.0),
            ram_allocation_ratio=get(host, "ram_allocation_ratio", 1.0),
            disk_allocation_ratio=get(host, "disk_allocation_ratio", 1.0),
            disk_available_least=None,
            updated_at=None,
            numa_topology=None,
            pci_device_pools=None,
            metrics="[]",
            **vars(self.node(name)),
        )
        service = {
            "host": name,
            "binary": "nova-compute",
            "disabled": not is_enabled(host),
            "forced_down": not is_up(host),
            "last_seen_up": timeutils.utcnow(),
        }
        state = HostState(name, compute.hypervisor_hostname, uuid_of(str(host.get("cell"))))
        state.update(compute, service, self.aggregates_of[name], dict.fromkeys(ids))
        self._states[key] = state, used
        return state, used
