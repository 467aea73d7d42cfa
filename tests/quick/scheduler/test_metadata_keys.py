"""`topology` and anonymizing take the metadata keys from the filters that declare them."""

import pytest

from tests.support.clouds import Cloud
from tests.support.plugins import offer_example
from trimtab.anonymize.snapshot import anonymized
from trimtab.queries.grouping_mistakes import grouping_mistakes


@pytest.fixture
def rack_filter(tmp_path, monkeypatch):
    offer_example(tmp_path, monkeypatch)
    from my_site.rack_filter import RackFilter

    return RackFilter


def cloud(*filters, **metadata):
    made = Cloud("a", "b", filters=list(filters)).guest("vm", "a")
    return made.aggregate("row", "b", **metadata).snapshot()


def unread(snapshot):
    return [each.message for each in grouping_mistakes(snapshot) if each.kind == "unread_metadata"]


def kept(snapshot):
    return anonymized(snapshot).snapshot.aggregates[0].metadata


@pytest.mark.parametrize(
    ("key", "name"),
    [
        ("max_instances_per_host", "AggregateNumInstancesFilter"),
        ("max_io_ops_per_host", "AggregateIoOpsFilter"),
        ("cpu_allocation_ratio", "AggregateCoreFilter"),
        ("ram_allocation_ratio", "AggregateRamFilter"),
        ("disk_allocation_ratio", "AggregateDiskFilter"),
    ],
)
def test_a_built_in_filter_declares_its_key_and_the_number_is_kept(key, name):
    assert unread(cloud(name, **{key: "7"})) == []
    without = cloud("ComputeFilter", **{key: "7"})
    assert unread(without) == [f"Nothing reads {key} of aggregate row. It needs {name}."]
    assert kept(without) == {key: "7"}


@pytest.mark.parametrize("keys", [("rack",), "rack"])
def test_a_plug_ins_key_counts_as_read_and_keeps_its_name(rack_filter, monkeypatch, keys):
    monkeypatch.setattr(rack_filter, "metadata_keys", keys)
    snapshot = cloud("RackFilter", rack="17", r="secret")
    [message] = unread(snapshot)
    assert message.startswith("Nothing reads r of aggregate row. ")
    assert kept(snapshot) == {"rack": "anon-value-1", "anon-key-1": "anon-value-2"}


def test_a_plug_in_that_declares_nothing_may_read_any_key(rack_filter, monkeypatch):
    monkeypatch.setattr(rack_filter, "metadata_keys", ())
    snapshot = cloud("RackFilter", rack="17")
    [message] = unread(snapshot)
    assert "unless RackFilter does" in message
    assert "rack" not in kept(snapshot)


def test_the_key_of_a_plug_in_that_is_not_enabled_is_replaced(rack_filter, monkeypatch):
    monkeypatch.setattr(rack_filter, "metadata_keys", ("rack",))
    assert "rack" not in kept(cloud("ComputeFilter", rack="17"))
