"""Nothing that an operator or a tenant wrote is left in the anonymous copy."""

import json
import re
import stat
from itertools import count

import msgspec
import pytest
from msgspec import inspect

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from tests.support.random_clouds import RULES, random_cloud
from trimtab.anonymize import records, vocabulary
from trimtab.anonymize.snapshot import anonymized
from trimtab.api import Snapshot, read_snapshot
from trimtab.demo.generate import generate_cloud
from trimtab.model.scheduler_settings import SchedulerSettings
from trimtab.model.snapshot import Instance
from trimtab.sandbox.server import Sandbox


def filled(kind, secrets):
    """A value of the type in which every field is present, and every text is another secret."""
    match kind:
        case inspect.Metadata():
            return filled(kind.type, secrets)
        case inspect.UnionType():
            return filled(kind.types[0], secrets)
        case inspect.StructType():
            return {field.encode_name: filled(field.type, secrets) for field in kind.fields}
        case inspect.DictType():
            return {next(secrets): filled(kind.value_type, secrets)}
        case inspect.TupleType():
            return [filled(each, secrets) for each in kind.item_types]
        case inspect.CollectionType():
            return [filled(kind.item_type, secrets)]
        case inspect.StrType() | inspect.AnyType():
            return next(secrets)
        case inspect.LiteralType():
            return kind.values[0]
        case inspect.DateTimeType():
            return "2026-01-05T10:00:00Z"
        case inspect.BoolType():
            return True
        case inspect.IntType() | inspect.FloatType():
            return 1
    if isinstance(kind, inspect.BytesType):  # The hourly loads of a profile.
        return "AAEC"
    raise AssertionError(f"how is a {kind} anonymized?")


@pytest.fixture
def full():
    data = filled(inspect.type_info(Snapshot), (f"hush{number}" for number in count()))
    data["instances"][0] |= {"host": data["hosts"][0]["name"], "flavor": data["flavors"][0]["name"]}
    return data


def text_of(data):
    return msgspec.json.encode(anonymized(msgspec.convert(data, Snapshot)).snapshot).decode()


def test_every_field_of_every_record_is_decided_and_no_text_is_left(full):
    """If this fails for a new field, say in anonymize/records.py what becomes of it."""
    assert "hush" not in text_of(full).lower()


def test_an_undecided_field_stops_it(full, monkeypatch):
    monkeypatch.setitem(records.KEPT, Instance, records.KEPT[Instance] - {"locked"})
    with pytest.raises(NotImplementedError, match=r"Instance.*locked"):
        text_of(full)


KEYS = [
    *sorted(vocabulary.kept_keys(SchedulerSettings()) | vocabulary.SPECS),
    *("os_distro", "owner_id", "hw_video_ram", "hw_numa_mem.0", "hw_pmu", "host", "host_ip"),
    *("trait:CUSTOM_HUSH", "trait_hush:HUSH", "resources:CUSTOM_PMEM_NAMESPACE_HUSH"),
    *("filter_tenant_id_hush", "num_proj_hush", "num_hush", "_hush", "hush:hush"),
    *("capabilities:cpu_info:hush", "capabilities:cpu_info:model", "hw:hush"),
    "aggregate_instance_extra_specs:hush",
]


@pytest.mark.parametrize(
    "value",
    [
        *("hush", "a, Hush", "<or> hush x hush", "<in> hush", ">= hush", "s< hush"),
        *('["hush", "$hush.hush", {"hush": ["hush"]}]', '["<", "$host", "hush"]'),
        *('{"hush": "hush"}', '["hush', "['HUSH']", '["=", "$cpu_info.model", "hush"]'),
    ],
)
def test_no_key_lets_a_value_through(full, value):
    pairs = dict.fromkeys(KEYS, value)
    full["aggregates"][0]["metadata"] = full["flavors"][0]["extra_specs"] = pairs
    full["images"][0]["properties"] = full["hosts"][0]["capabilities"]["stats"] = pairs
    full["instances"][0] |= {"metadata": pairs, "scheduler_hints": pairs}
    assert "hush" not in text_of(full).lower()


def test_a_number_is_kept_only_where_a_rule_reads_it_as_one():
    cloud = Cloud("A").aggregate("a", "A", max_instances_per_host="731", account="48213")
    text = text_of(cloud.guest("g", "A", project_id="48213", metadata={"phone": "48213"}).data)
    assert ("731" in text, "48213" in text) == (True, False)


def names_in(snapshot):
    found = {
        each.name for part in ("hosts", "aggregates", "flavors") for each in getattr(snapshot, part)
    }
    found |= {each.id for each in (*snapshot.images, *snapshot.server_groups)}
    for guest in snapshot.instances:
        found |= {guest.id, guest.name, guest.project_id, guest.pinned_availability_zone}
    for host in snapshot.hosts:
        found |= {host.cell, host.storage_domain, host.capabilities.host_ip, host.disabled_reason}
        found |= {name for name in (*host.traits, *host.inventories) if "CUSTOM" in name}
    return found - {None, "nova", "windows"}  # Also a value of Nova's os_type.


def words_in(text):
    return set(re.findall(r"[\w.-]+", text))


@pytest.mark.parametrize("seed", range(3))
def test_no_name_of_a_cloud_with_every_rule_is_left(seed):
    data = random_cloud(seed, rules=RULES)
    names = names_in(msgspec.convert(data, Snapshot)) | {"ssd", "nvme", "generation"}
    assert names <= words_in(json.dumps(data))
    assert names & words_in(text_of(data)) == set()


def test_replacements_do_not_depend_on_the_names():
    texts = [text_of(Cloud(name).guest(name, name, project_id=name).data) for name in "xy"]
    assert texts[0] == texts[1]


def test_a_file_is_anonymized_and_the_legend_leads_back(tmp_path):
    real, shared, legend = (tmp_path / name for name in ("real.json", "shared.json", "legend.json"))
    trimtab("demo", "-o", real)
    done = trimtab("snapshot", real, "--anonymize", "-o", shared, "--legend", legend)
    assert (done.status, "the verdicts are the same" in done.out) == (0, True)
    original, copy, meaning = (
        read_snapshot(real),
        read_snapshot(shared),
        json.loads(legend.read_text()),
    )
    assert names_in(original) & words_in(shared.read_text()) == set()
    assert [meaning[host.name] for host in copy.hosts] == [host.name for host in original.hosts]
    assert meaning[copy.instances[5].id] == "{0.id} ({0.name})".format(original.instances[5])
    assert stat.S_IMODE(legend.stat().st_mode) == 0o600


def test_a_live_cloud_is_anonymized(tmp_path, monkeypatch):
    sandbox = Sandbox(original := generate_cloud(hosts=8)).start()
    try:
        only_cloud(monkeypatch, sandbox.environment)
        done = trimtab("snapshot", "--anonymize", "-o", tmp_path / "shared.json")
    finally:
        sandbox.stop()
    assert done.status == 0, done.err
    assert len(read_snapshot(tmp_path / "shared.json").instances) == len(original.instances)
    assert names_in(original) & words_in((tmp_path / "shared.json").read_text()) == set()


def test_a_lost_verdict_shows_in_the_exit_status(tmp_path):
    real = Cloud("A", filters=["AcmeFilter"]).write(tmp_path / "real.json")
    done = trimtab("snapshot", real, "--anonymize", "-o", tmp_path / "shared.json")
    assert (done.status, "some verdicts are not the same" in done.out) == (1, True)
    assert "Acme" not in (tmp_path / "shared.json").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("real.json --anonymize -o real.json", "is also an input"),
        ("--refresh real.json --anonymize", "give -o FILE"),
        ("--refresh real.json --anonymize -o real.json", "is also an input"),
        ("real.json --anonymize -o a.json --legend real.json", "is also an input"),
        ("real.json --anonymize -o a.json --legend ./a.json", "a file of its own"),
        ("real.json -o a.json --legend b.json", "--legend is for --anonymize"),
        ("real.json -o a.json --no-metrics", "not a snapshot file"),
    ],
)
def test_the_original_is_never_overwritten(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    before = Cloud("A").write(tmp_path / "real.json").read_bytes()
    done = trimtab("snapshot", *arguments.split())
    assert (done.status, message in done.err) == (2, True)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]
