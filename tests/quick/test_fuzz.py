"""The parsers that the project wrote give an answer or a refusal, whatever they are given.

Set TRIMTAB_FUZZ_SEEDS to run more seeds than the one that CI does.
"""

import json
import math
import os
import random
from contextlib import suppress

import numpy as np
import pytest

from tests.support.clouds import Cloud
from tests.support.csv_files import outcome, random_file
from trimtab.config.conf_file import read_settings
from trimtab.config.nova_conf import read_nova_conf
from trimtab.errors import InputError
from trimtab.filters.catalogue import BUILT_IN
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.manager import FilterManager
from trimtab.formats.files import read_snapshot
from trimtab.formats.json_repair import json_object
from trimtab.formats.scope_file import read_scope
from trimtab.metrics.csv_file.source import CsvFile
from trimtab.model.cluster import Cluster
from trimtab.model.demand import SPEC_CHOICES

pytestmark = pytest.mark.filterwarnings("error")
SCRAPS = [
    *"\n\r\t\0 ,;:=\"'[]{}#$%&*!|<>-+./\\?@`^~é²٣\ufeff",
    *("nan", "inf", "1e999", "-1", "0", "9" * 30, "9" * 5000, "null", "\\ud800", "\\y", "~nobody"),
    *("[" * 1200, "{a: " * 300, "&a ", "*a", "!!binary ", "\n  ", "---\n", "? ", "\U000e0001"),
]
SCOPE = """- compute:
  - host_aggregates: [{id: 1}, {name: "a b"}]
  - exclude:
    - instance_metadata:
      - optimize: false
"""
JSON_SCOPE = '[{"compute": [{"exclude": [{"instance_metadata": [{"a": 1.5}, {"b": "c"}]}]}]}]'
CONF = """[DEFAULT]
filters = {"basic": "SameHostFilter", "dummy": ["JsonFilter"]}
nova_conf = ~/nova.conf
[automation]
windows = Mon-Fri 22:00-06:00
timezone = Europe/Oslo
[api]
port = 80
[cells]
one = a*, aggregate:b
[filter_scheduler]
enabled_filters = ComputeFilter,
  JsonFilter
ram_weight_multiplier = 1.5
"""
SPECS = {
    **{key: choices[-1] for key, choices in SPEC_CHOICES.items()},
    "hw:cpu_policy": "mixed",
    "hw:cpu_dedicated_mask": "0-1,^1",
    "hw:maxphysaddr_bits": "40",
    "hw:pmem": "a,b",
    "resources1:VCPU": "2",
    "trait:CUSTOM_A": "required",
    "capabilities:cpu_info:features": "<all-in> aes sse",
    "capabilities:free_ram_mb": ">= 10",
    "aggregate_instance_extra_specs:tier": "<or> gold <or> 1",
    "hypervisor_version": "s>= 1",
}
HINTS = {
    "query": '["and", [">=", "$free_ram_mb", 1], ["not", ["in", "$service.host", "a", 2]]]',
    "build_near_host_ip": "10.0.0.1",
    "cidr": "/24",
}


@pytest.fixture(params=range(int(os.environ.get("TRIMTAB_FUZZ_SEEDS", "1"))))
def chance(request):
    return random.Random(request.param)


def spoilt(text, chance):
    for _ in range(chance.randint(1, 3)):
        at = chance.randint(0, len(text))
        text = text[:at] + chance.choice(SCRAPS) + text[at + chance.choice([0, 0, 1, 5]) :]
    return text


@pytest.mark.parametrize(
    ("read", "text"),
    [
        (read_scope, SCOPE),
        (read_scope, JSON_SCOPE),
        (read_settings, CONF),
        (read_nova_conf, CONF),
        (read_snapshot, json.dumps(Cloud("a").guest("g", "a", metadata={"a": "b" * 99}).data)),
    ],
    ids=["yaml scope", "json scope", "trimtab.conf", "nova.conf", "snapshot"],
)
def test_files(tmp_path, chance, read, text):
    path, accepted = tmp_path / "file", 0
    path.write_text(text)
    read(path)
    for _ in range(150):
        path.write_text(spoilt(text, chance))
        with suppress(InputError):
            read(path)
            accepted += 1
    assert 0 < accepted < 150


def test_metrics(tmp_path, chance):
    path, kinds = tmp_path / "loads.csv", set()
    for _ in range(80):
        path.write_text(spoilt(random_file(chance), chance))
        kinds.add(type(outcome(CsvFile(path), math.inf)))
    assert kinds == {str, tuple}


def test_extra_specs_and_hints(chance):
    filters = [name for name in BUILT_IN if not name.startswith("Exact")]
    cloud, verdicts = Cloud("a", filters=filters), set()
    cloud.host("b", capabilities={"host_ip": "10.0.0.2", "cpu_info": {"features": ["aes"]}})
    cloud.aggregate("pool", "b", tier="gold")
    for n in range(300):
        specs = dict(chance.sample(sorted(SPECS.items()), chance.choice([0, 1, 3])))
        hints = dict(chance.sample(sorted(HINTS.items()), chance.choice([0, 1, 3])))
        for pairs in filter(None, (specs, hints)):
            key = chance.choice(sorted(pairs))
            pairs[chance.choice([key, key, spoilt(key, chance)])] = spoilt(pairs[key], chance)
        cloud.guest(f"g{n}", "a", specs=specs, scheduler_hints=hints)
    cluster = Cluster(cloud.snapshot())
    manager = FilterManager(cluster)
    index = FeasibilityIndex(manager, np.ones(2, dtype=bool))
    for guest in cluster.snapshot.instances:
        request = cluster.request(guest)
        allowed = not manager.verdict(request, cluster.hosts[1])
        assert index.feasible_hosts(request).hosts.mask[1] or not allowed
        verdicts.add(allowed)
    assert verdicts == {True, False}


def test_repair_changes_nothing_that_was_readable(chance):
    for _ in range(300):
        text = spoilt("words", chance)
        data = json.dumps({"before": text, "odd": math.nan, text: [1.5, -2, text]}).encode()
        assert json_object(data) | {"odd": 0} == json.loads(data) | {"odd": 0}
