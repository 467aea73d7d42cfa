"""The compute hosts' own options, from the files that installers write."""

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.config.conf_file import read_settings
from trimtab.config.overlay import carried_over, configured
from trimtab.config.settings import Settings
from trimtab.errors import InputError
from trimtab.model.scheduler_settings import ComputeOptions

KOLLA = """\
[DEFAULT]
transport_url = rabbit://nova:pa$word@bus
[libvirt]
virt_type = kvm
cpu_mode = custom
cpu_models = Haswell-noTSX
[workarounds]
skip_cpu_compare_on_dest = true
"""


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def laid_over(folder, option, *hosts):
    write(folder, {"trimtab.conf": f"[DEFAULT]\ncompute_conf = {option}\n"})
    return configured(Cloud(*hosts).snapshot(), read_settings(folder / "trimtab.conf"), fresh=False)


def test_files_copied_from_each_host_match_with_or_without_a_domain(tmp_path):
    names = ("a", "b.example.org", "c", "controller")
    write(tmp_path, {f"[x]/{name}/etc/kolla/nova-compute/nova.conf": KOLLA for name in names})
    option = "[x]/{host}/etc/kolla/nova-compute/nova.conf"
    snapshot = laid_over(tmp_path, option, "a", "b", "c.example.org", "d")
    hosts = ("a", "b", "c.example.org")
    expected = ComputeOptions(hosts, "custom", ("Haswell-noTSX",), skip_cpu_compare_on_dest=True)
    assert snapshot.scheduler.compute_hosts == (expected,)
    assert snapshot.warnings == ["compute_conf has no file for 1 host: d."]
    anew = Settings(stated_scheduler={"enabled_filters": ("ComputeFilter",)})
    assert carried_over(Cloud("a").snapshot(), snapshot, anew).scheduler.compute_hosts == (
        expected,
    )


def test_a_hosts_own_file_overrides_the_common_one(tmp_path):
    own = "[DEFAULT]\nvcpu_pin_set = 2-7\n[libvirt]\ncpu_model = Skylake-Server\n"
    write(tmp_path, {"nova/nova-compute.conf": KOLLA, "nova/b/nova.conf": own})
    snapshot = laid_over(tmp_path, "nova/nova-compute.conf, nova/{host}/nova.conf", "a", "b")
    assert [
        (o.hosts, o.cpu_models, o.cpu_shared_set) for o in snapshot.scheduler.compute_hosts
    ] == [
        (("a",), ("Haswell-noTSX",), None),
        (("b",), ("Skylake-Server",), "2-7"),
    ]
    assert not snapshot.warnings


@pytest.mark.parametrize(
    ("option", "words"),
    [
        ("{host}/typo.conf", r"typo.conf exists for no host, such as a"),
        ("typo.conf", "typo.conf"),
        ("{host}/nova.conf", r"a/nova.conf, line 2: \[workarounds\] skip_cpu_compare_on_dest"),
    ],
)
def test_a_mistake_is_named(tmp_path, option, words):
    write(tmp_path, {"a/nova.conf": "[workarounds]\nskip_cpu_compare_on_dest = maybe\n"})
    with pytest.raises(InputError, match=words):
        laid_over(tmp_path, option, "a")


def test_one_custom_model_joins_two_generations_and_the_plan_remembers_it(tmp_path):
    cloud = Cloud().host("a", capabilities={"cpu_info": {"features": ["avx", "amx"]}})
    cloud.host("b", capabilities={"cpu_info": {"features": ["avx"]}}).guest("vm", "a")
    write(tmp_path, {"nova.conf": KOLLA, "trimtab.conf": "[DEFAULT]\ncompute_conf = nova.conf\n"})
    drain = ("drain", cloud.write(tmp_path / "cloud.json"), "a", "--format", "json")
    assert not trimtab(*drain).json().get("moves")
    plan = trimtab(*drain, "--config", tmp_path / "trimtab.conf").json()
    assert [move["destination"] for move in plan["moves"]] == ["b"]
    assert plan["rules"]["scheduler"]["compute_hosts"][0]["hosts"] == ["a", "b"]


@pytest.mark.parametrize("mode", ["costum", "Custom"])
def test_a_cpu_mode_that_nova_refuses_is_an_error(tmp_path, mode):
    write(tmp_path, {"a.conf": f"[libvirt]\ncpu_mode = {mode}\n"})
    with pytest.raises(InputError, match=rf"a\.conf.*cpu_mode.*custom or none, not '{mode}'"):
        laid_over(tmp_path, "{host}.conf", "a")
