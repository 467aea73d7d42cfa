import pytest
from msgspec.structs import replace

from trimtab.audit.warnings import snapshot_warnings
from trimtab.config.overlay import ASSUMED_EXTRA_FILTERS, configured
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.model.scheduler_settings import NOVA_DEFAULT_FILTERS, SchedulerSettings
from trimtab.model.snapshot import Aggregate, Host, Snapshot

CLOUD = Snapshot(
    version=1,
    hosts=[Host(name, 8, 1024, 10) for name in ("a-1", "a-2", "b-1", "c-1")],
    aggregates=[Aggregate("ssd", ("b-1", "bare-metal")), Aggregate("empty")],
    flavors=[],
    instances=[],
    warnings=["Earlier."],
)
STORED = replace(CLOUD, scheduler=SchedulerSettings(("JsonFilter",), max_io_ops_per_host=3))
LISTED = Settings(stated_scheduler={"enabled_filters": ("ComputeFilter",)})


def test_unknown_filters_are_assumed_until_they_are_stated():
    assumed = configured(CLOUD, Settings(), fresh=True)
    assert assumed.scheduler.enabled_filters == NOVA_DEFAULT_FILTERS + ASSUMED_EXTRA_FILTERS
    assert "assumed" in assumed.warnings[1]
    assert configured(assumed, Settings(), fresh=False) is assumed
    known = configured(assumed, LISTED, fresh=False)
    assert (known.scheduler.enabled_filters, known.warnings) == (("ComputeFilter",), ["Earlier."])
    assert configured(CLOUD, LISTED, fresh=True) == known


def test_a_nova_conf_with_no_list_means_novas_defaults(tmp_path):
    (tmp_path / "nova.conf").write_text("[DEFAULT]\ndebug = true\n")
    result = configured(CLOUD, Settings(nova_conf=tmp_path / "nova.conf"), fresh=True)
    assert result.scheduler.enabled_filters == NOVA_DEFAULT_FILTERS
    assert result.warnings == ["Earlier."]


def test_the_settings_beat_nova_conf_but_drop_none_of_its_filters(tmp_path):
    path = tmp_path / "nova.conf"
    path.write_text(
        "[filter_scheduler]\nenabled_filters=A\nmax_io_ops_per_host=1\nisolated_hosts=h"
    )
    stated = {"enabled_filters": ("B",), "max_io_ops_per_host": 2}
    settings = Settings(stated_scheduler=stated, ignored_filters=("A",), nova_conf=path / "unread")
    assert configured(CLOUD, settings, path, fresh=True).scheduler == SchedulerSettings(
        ("A", "B"), max_io_ops_per_host=2, isolated_hosts=("h",), ignored_filters=("A",)
    )


def test_a_stored_snapshot_keeps_what_it_knows():
    result = configured(STORED, LISTED, fresh=False)
    assert result.scheduler.enabled_filters == ("JsonFilter", "ComputeFilter")
    assert result.scheduler.max_io_ops_per_host == 3
    assert configured(result, LISTED, fresh=False) is result
    assert configured(STORED, Settings(), fresh=False) is STORED


def test_cells_and_storage_domains():
    settings = Settings(
        cells={"one": ("a-*", "a-1"), "two": ("aggregate:ssd",)},
        storage_domains={"ceph": ("a-2", "aggregate:s*")},
    )
    result = configured(CLOUD, settings, fresh=False)
    assert [(host.cell, host.storage_domain) for host in result.hosts] == [
        ("one", None),
        ("one", "ceph"),
        ("two", "ceph"),
        (None, None),
    ]
    assert configured(result, settings, fresh=False) is result


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        ({"x": ("*-1",), "y": ("aggregate:ssd",)}, "host b-1 is in both x and y"),
        ({"x": ("a-1", "z*")}, r"\[cells\] x: 'z\*' matches no host"),
        ({"x": ("ssd",)}, "Did you mean 'aggregate:ssd'"),
        ({"x": ("aggregate:empty",)}, "matches no host"),
        ({"x": ()}, "lists no host"),
    ],
)
def test_host_sets_that_cannot_be_meant(cells, message):
    with pytest.raises(InputError, match=message):
        configured(CLOUD, Settings(cells=cells), fresh=False)


@pytest.mark.parametrize(
    "settings",
    [
        Settings(),
        Settings(cells={"one": ("a-*",)}),
        Settings(ignored_filters=("Other",)),
        Settings(stated_scheduler={"max_io_ops_per_host": 2}),
    ],
    ids=["nothing", "cells", "ignored filters", "another option"],
)
def test_a_snapshot_that_names_no_filters_is_warned_of_until_they_are_stated(settings):
    pooled = replace(CLOUD, aggregates=[Aggregate("ssd", ("b-1",), {"disk": "ssd"})], warnings=[])
    result = configured(pooled, settings, fresh=False)
    (warning,) = snapshot_warnings(result)
    assert "names no filters" in warning
    assert snapshot_warnings(configured(result, LISTED, fresh=False)) == []
