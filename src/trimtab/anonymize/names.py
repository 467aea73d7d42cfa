"""Which replacement a word gets where it stands. Whatever a rule compares is replaced alike."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from trimtab.anonymize import vocabulary
from trimtab.anonymize.aliases import Addresses, Aliases
from trimtab.anonymize.vocabulary import FIGURES, is_number
from trimtab.filters.aggregates import aggregate_specs
from trimtab.filters.host_attributes import is_attribute, is_counted
from trimtab.filters.matching import NUMERIC_SIGNS
from trimtab.filters.policies.special_pools import names_a_gpu
from trimtab.filters.prefilters import TENANT_KEY
from trimtab.model.image_properties import parse_properties
from trimtab.model.snapshot import Snapshot

Rename = Callable[[str], str]

_PMEM = "CUSTOM_PMEM_NAMESPACE_"
_NUMA_PROPERTY = re.compile(r"hw_numa_(mem|cpus)(\.\d{1,3})?")


class Renamer:
    """The replacements for all names in one snapshot, with one set of aliases for each kind."""

    def __init__(self, snapshot: Snapshot) -> None:
        guests, hosts = snapshot.instances, snapshot.hosts
        # Some searches break ties by name.
        self.host = Aliases("anon-host-", (each.name for each in hosts))
        self.aggregate = Aliases("anon-aggregate-", (each.name for each in snapshot.aggregates))
        self.guest = Aliases("anon-guest-", (each.id for each in guests))
        self.group = Aliases("anon-group-", (each.id for each in snapshot.server_groups))
        self.flavor = Aliases("anon-flavor-")
        self.image = Aliases("anon-image-")
        self.project = Aliases("anon-project-", keeps="None".__eq__)  # As in `num_proj_None`.
        self.zone = Aliases("anon-zone-", keeps="nova".__eq__)
        self.cell = Aliases("anon-cell-")
        self.storage = Aliases("anon-storage-")
        self.cloud = Aliases("anon-cloud-")
        self.plugin = Aliases("AnonPlugin")
        self.metric = Aliases("custom_anon_")
        self.state = Aliases("anon-state-", keeps=vocabulary.STATES.__contains__)
        self.word = Aliases("anon-value-", keeps=lambda word: word.lower() in vocabulary.VALUES)
        self.address = Addresses(self.word)
        self._key = Aliases("anon-key-")
        self._symbol = Aliases("ANON_")
        self._kept_keys = vocabulary.kept_keys(snapshot.scheduler)
        self._read_as_numbers = {
            *vocabulary.NUMERIC_KEYS,
            *(key for host in hosts for key in host.capabilities.stats),
            *(
                key
                for flavor in snapshot.flavors
                for key, requirement in aggregate_specs(flavor)
                if (requirement.split() or [""])[0] in NUMERIC_SIGNS
            ),
        }
        self._named_by: dict[str, Rename] = {
            **dict.fromkeys(("host", "nodename", "hypervisor_hostname"), self.host),
            **dict.fromkeys(("same_host", "different_host"), self.guest),
            "host_ip": self.address,
            "availability_zone": self.zone,
            "instance_type": self.flavor,
            "group": self.group,
            "traits_required": self._trait_list,
        }

    def legend(self) -> dict[str, str]:
        """What each replacement stands for."""
        kinds = (each for each in vars(self).values() if isinstance(each, Aliases | Addresses))
        return {alias: name for kind in kinds for name, alias in kind.given.items()}

    def trait(self, name: str) -> str:
        return name if name in vocabulary.TRAITS else self._custom(name)

    def resource_class(self, name: str) -> str:
        if name.startswith(_PMEM):
            return _PMEM + self.pmem_label(name.removeprefix(_PMEM))
        return name if name in vocabulary.RESOURCE_CLASSES else self._custom(name)

    def pmem_label(self, label: str) -> str:
        return self._symbol(label)

    def key(self, key: str) -> str:
        """Of metadata, an image property, a hint, a host's statistic or an unscoped extra spec."""
        if key in self._kept_keys or is_property(key):
            return key
        if key.startswith("_"):  # Nova's host state has private names, which no API shows.
            return "_" + self._key(key)
        if is_attribute(key):
            return key
        for prefix, rename in (
            ("trait:", self.trait),
            (TENANT_KEY, self._key),
            ("num_proj_", self.project),
            ("num_os_type_", self.word),
            ("num_vm_", self.state),
            ("num_task_", self.state),
        ):
            if key.startswith(prefix):
                return prefix + rename(key.removeprefix(prefix))
        return self._key(key)

    def values_of(self, key: str) -> Rename:
        """For the values that stand under the key, and those that are compared with them."""
        if key in self._named_by:
            return self._named_by[key]
        if key.startswith(TENANT_KEY):
            return self.project
        if key in self._read_as_numbers or is_attribute(key) or is_counted(key):
            return self.word_or_number
        return self.word_or_figures if _holds_figures(key) else self.word

    def values_at(self, path: Sequence[str]) -> Rename:
        """For a host's attribute, or something within one."""
        return self._named_by.get(path[-1], self.word_or_number)

    def word_or_number(self, text: str) -> str:
        return self.word.keeping(is_number, text)

    def word_or_figures(self, text: str) -> str:
        return self.word.keeping(FIGURES.fullmatch, text)

    def image_property(self, key: str, value: str) -> str:
        """Nova folds the case of some values, and knows other spellings, before it compares."""
        if is_property(key) and not _NUMA_PROPERTY.fullmatch(key):
            try:
                *_, read = [value, *parse_properties({key: value}).values()]
            except ValueError:
                return self.word(f"no number: {value}")
            value = str(read)
        return self.values_of(key)(value)

    def tree(self, value: Any, path: Sequence[str]) -> Any:
        """JSON that a host reports. Rules also look into JSON within a text."""
        if isinstance(value, dict):
            return {self.key(key): self.tree(each, (*path, key)) for key, each in value.items()}
        if isinstance(value, list):
            return [self.tree(each, path) for each in value]
        if not isinstance(value, str) or is_hardware(path):
            return value
        if value.lstrip().startswith("{"):
            try:
                return json.dumps(self.tree(json.loads(value), path))
            except ValueError:
                pass
        return self.values_at(path)(value)

    def _custom(self, name: str) -> str:
        """Nova ignores a class that is neither standard nor custom, and a policy spares GPUs."""
        custom = "CUSTOM_" if name.startswith("CUSTOM_") else ""
        gpu = "GPU_" if names_a_gpu(name) else ""
        return custom + gpu + self._symbol(name)

    def _trait_list(self, text: str) -> str:
        """Nova compares aggregates with the printed list, such as `['CUSTOM_A']`."""
        found = re.fullmatch(r"\['(\w+)'\]", text.strip())
        return repr([self.trait(found[1])]) if found else self.word(text)


def is_property(key: str) -> bool:
    """Whether Nova reads an image property of this name."""
    return bool(_NUMA_PROPERTY.fullmatch(key) or parse_properties({key: "1"}))


def is_hardware(path: Sequence[str]) -> bool:
    return len(path) == 2 and path[0] == "cpu_info" and path[1] in vocabulary.CPU_FACTS


def _holds_figures(key: str) -> bool:
    if _NUMA_PROPERTY.fullmatch(key):
        return True
    return any(
        isinstance(value, int)
        or name in ("hw_cpu_realtime_mask", "hw_mem_page_size", "img_hv_requested_version")
        for name, value in parse_properties({key: "1"}).items()
    )
