"""Filters from other packages, unknown ones, and what tenants can write."""

import sys

import numpy as np
import pytest

from tests.quick.filters.verdicts import chain, refusals, refused
from tests.support.clouds import USUAL_FILTERS, Cloud
from trimtab.errors import InputError
from trimtab.filters.feasible_hosts import FeasibilityIndex
from trimtab.filters.placement import Up
from trimtab.filters.policies.defaults import POLICIES
from trimtab.model.plan import Limits
from trimtab.model.snapshot import Migration
from trimtab.planner.schedule import Relocation, schedule

PLUGINS = """
from trimtab.filters.base import Filter

class RackFilter(Filter):
    def refuses(self, request, host):
        return "the rack is full" if host.name == "b" else None

class RaisingFilter(Filter):
    def refuses(self, request, host):
        return {"c": None}[host.name]

class BadShortcutsFilter(RackFilter):
    def request_key(self, request):
        raise RuntimeError
    host_facts = pins = only_hosts = guest_limit = request_key

class LeansOnItsKeyFilter(BadShortcutsFilter):
    def refuses(self, request, host):
        self.request_key(request)

class BadReadsFilter(RackFilter):
    reads = ("rack",)

class UnhashableKeyFilter(RackFilter):
    reads = ("name",)
    def request_key(self, request):
        return []

class FalsePromiseFilter(Filter):
    reads = ("name",)
    monotone = True
    def refuses(self, request, host):
        return None if host.guests else "the host is empty"

class UnbuildableFilter(Filter):
    def __init__(self, cluster):
        raise OSError("no rack map")

class NovaStyleFilter:
    def host_passes(self, host_state, spec_obj):
        return True
"""
NAMES = ("Rack", "Raising", "BadShortcuts", "Unbuildable", "NovaStyle", "Missing")
NAMES += ("LeansOnItsKey", "BadReads", "UnhashableKey", "FalsePromise")


@pytest.fixture(autouse=True)
def _installed(tmp_path, monkeypatch):
    (tmp_path / "site_filters.py").write_text(PLUGINS)
    info = tmp_path / "site_filters-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: site-filters\nVersion: 1.0\n")
    entries = "".join(f"{name}Filter = site_filters:{name}Filter\n" for name in NAMES)
    (info / "entry_points.txt").write_text(f"[trimtab.filters]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)
    yield
    sys.modules.pop("site_filters", None)


def with_filters(*filters, **scheduler):
    return Cloud("a", "b", "c", filters=filters, **scheduler).guest("vm", "a")


def test_a_plugin_is_one_of_the_clouds_filters_or_an_added_one():
    assert refusals(with_filters("RackFilter")) == [("RackFilter", "the rack is full")]
    assert refused(with_filters("RackFilter"), "c") == []
    assert refused(with_filters(), added_filters=("RackFilter",)) == ["RackFilter"]
    assert refused(with_filters("RackFilter"), added_filters=("RackFilter",)) == ["RackFilter"]


def test_a_filter_that_raises_refuses_that_host():
    assert refusals(with_filters("RaisingFilter")) == [("RaisingFilter", "the check fails: 'b'")]
    assert refused(with_filters("RaisingFilter"), "c") == []


def test_a_filter_whose_shortcuts_raise_is_asked_about_each_move():
    manager = chain(with_filters("BadShortcutsFilter"))
    request = manager.cluster.request(manager.cluster.instances["vm"])
    index = FeasibilityIndex(manager, np.ones(3, dtype=bool))
    feasible = index.feasible_hosts(request)
    rule = feasible.dynamic_filters[-1]
    assert rule.name == "BadShortcutsFilter"
    assert (rule.only_hosts(request), rule.guest_limit(request.source)) == (None, None)
    assert index.pins(request, feasible) == []
    assert manager.minds_order(request)


def feasible_for_vm(manager):
    request = manager.cluster.request(manager.cluster.instances["vm"])
    return FeasibilityIndex(manager, np.ones(3, dtype=bool)).feasible_hosts(request)


@pytest.mark.parametrize(
    ("name", "shortcut"), [("BadReadsFilter", "reads"), ("UnhashableKeyFilter", "request_key")]
)
def test_a_broken_shortcut_is_reported_once_and_is_not_used(name, shortcut, caplog):
    for _ in range(2):
        assert feasible_for_vm(chain(with_filters(name))).dynamic_filters[-1].name == name
    (warning,) = caplog.messages
    assert f"`{shortcut}` of the filter {name} fails" in warning


def test_a_shortcut_that_raises_within_refuses_is_a_refusal():
    assert refused(with_filters("LeansOnItsKeyFilter"), "c") == ["LeansOnItsKeyFilter"]


def test_the_chain_does_not_trust_a_plugins_promises():
    manager = chain(with_filters("FalsePromiseFilter").guest("leaving", "b"))
    cluster = manager.cluster
    cluster.start(Migration("leaving", "b", "c"))
    request = cluster.request(cluster.instances["vm"])
    for check in (manager.refusals, manager.refusals_by_guests):
        assert [each.rule for each in check(request, cluster.hosts[1])] == ["FalsePromiseFilter"]


def test_a_fault_in_a_built_in_filters_shortcut_is_not_hidden(monkeypatch):
    monkeypatch.setattr(Up, "request_key", lambda self, request: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        feasible_for_vm(chain(with_filters()))


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("RakFilter", r"Did you mean 'RackFilter'.*'trimtab.filters'.*ignored_filters = RakFilter"),
        ("ComputFilter", "Did you mean 'ComputeFilter'"),
        ("Filter", "trimtab does not have it"),
        ("UnbuildableFilter", "UnbuildableFilter cannot be set up.*no rack map"),
        ("NovaStyleFilter", "is not a Filter subclass"),
        ("MissingFilter", r"site_filters:MissingFilter\) cannot be loaded"),
    ],
)
def test_an_unusable_filter_is_an_error_unless_it_is_knowingly_ignored(name, message):
    with pytest.raises(InputError, match=message):
        chain(with_filters(name))
    assert refused(with_filters(name, ignored_filters=[name])) == []


ABSURD = [
    {"query": "[" * 100_000},
    {"query": '["not",' * 500 + "1" + "]" * 500},
    {"query": "[" * 2000 + "]" * 2000},
    {"query": '["<", "$free_ram_mb", "much"]'},
    {"query": '["=", "$__class__.__init__", 1]'},
    {"query": '["=", "$host.x.y", 1e999999]'},
    {"query": "\x00\x1b[2J"},
    {"query": ["[]", "[]"]},
    {"build_near_host_ip": "9" * 100_000},
    {"build_near_host_ip": "192.0.2.1", "cidr": "/" + "9" * 5000},
    {"same_host": [str(number) for number in range(20_000)]},
    {"same_host": "vm"},
    {"different_host": ["b-guest", "", "vm"] * 5000},
]


@pytest.mark.parametrize("hints", ABSURD, ids=range(len(ABSURD)))
def test_an_absurd_hint_holds_back_only_its_own_guest(hints):
    cloud = Cloud("a", filters=[*USUAL_FILTERS, "JsonFilter", "SimpleCIDRAffinityFilter"])
    cloud.host("b", capabilities={"host_ip": "192.0.2.2"}).guest("b-guest", "b")
    cloud.guest("vm", "a", scheduler_hints=hints).guest("other", "a")
    manager = chain(cloud, manners=tuple(POLICIES))
    cluster, index = manager.cluster, FeasibilityIndex(manager, np.ones(2, dtype=bool))
    request, other = (cluster.request(cluster.instances[name]) for name in ("vm", "other"))
    host = cluster.host_named["b"]

    found = manager.verdict(request, host) + index.pins(request, index.feasible_hosts(request))
    found += manager.violations(request.instance)
    # Only the deep `not` is a valid query, and whether it is too deep depends on the stack.
    assert found or hints is ABSURD[1]
    assert all(len(refusal.reason) < 300 for refusal in found)

    assert manager.verdict(other, host) == []
    assert len(schedule(manager, [Relocation(other, host, "hot")], Limits())) == 1
