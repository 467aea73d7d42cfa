"""Which CPUs a guest can move between, and which moves have no way back."""

import pytest

from tests.quick.filters.verdicts import refused
from tests.support.clouds import Cloud
from trimtab.audit.pipeline import make_plan
from trimtab.maintenance.waves import plan_waves

OLD = {"arch": "x86_64", "vendor": "Intel", "features": ["avx"]}
NEW = OLD | {"features": ["avx", "avx512f"]}
AVX, AVX2 = ["HW_CPU_X86_AVX"], ["HW_CPU_X86_AVX", "HW_CPU_X86_AVX2"]
SEV = ["HW_CPU_X86_AMD_SEV"]
POLICY = {"manners": ("avoid_newer_cpus",)}


def pair(source, destination, traits=(AVX, AVX), **scheduler):
    cloud = Cloud(**scheduler).host("a", capabilities={"cpu_info": source}, traits=traits[0])
    cloud.host("b", capabilities={"cpu_info": destination}, traits=traits[1])
    return cloud.guest("vm", "a")


@pytest.mark.parametrize(
    "options", [{}, {"cpu_mode": "custom"}, {"skip_cpu_compare_on_dest": True}]
)
def test_no_option_waives_the_architecture_or_the_vendor(options):
    amd, arm = (
        pair(OLD, OLD | each, **options) for each in ({"vendor": "AMD"}, {"arch": "aarch64"})
    )
    assert refused(amd) == refused(arm) == refused(arm, kind="cold") == ["cpu_model"]
    assert refused(amd, kind="cold", **POLICY) == []


def test_libvirt_still_compares_the_features_that_a_guest_gets():
    firmware = OLD | {"features": ["avx", "monitor", "smx"]}
    assert refused(pair(NEW, OLD, skip_cpu_compare_on_dest=True)) == ["cpu_model"]
    assert refused(pair(firmware, OLD, skip_cpu_compare_on_dest=True)) == []
    assert refused(pair(firmware, OLD)) == ["cpu_model"]


@pytest.mark.parametrize(
    ("traits", "models", "expected"),
    [
        ((AVX, AVX), ("", ""), []),
        ((AVX + SEV, AVX), ("", ""), []),
        ((AVX2, AVX), ("", ""), ["cpu_model"]),
        ((AVX, AVX2), ("", ""), ["newer_cpu"]),
        (([], []), ("", ""), ["cpu_model"]),
        (([], []), ("Haswell", "haswell"), []),
        ((AVX2, AVX2), ("Broadwell", "Haswell"), ["cpu_model"]),
    ],
)
def test_a_custom_model_is_compared_whatever_the_real_cpus_are(traits, models, expected):
    options = [
        {"hosts": [host], "cpu_mode": "custom", "cpu_models": model.split()}
        for host, model in zip("ab", models, strict=True)
    ]
    assert refused(pair(NEW, OLD, traits, compute_hosts=options), **POLICY) == expected


def test_the_sources_own_mode_decides():
    def with_own(host, mode, **cloud):
        return refused(pair(NEW, OLD, compute_hosts=[{"hosts": [host], "cpu_mode": mode}], **cloud))

    assert with_own("a", "custom") == with_own("b", "host-model", cpu_mode="custom") == []
    assert with_own("b", "custom") == ["cpu_model"]
    assert with_own("a", "host-model", cpu_mode="custom") == ["cpu_model"]


@pytest.mark.parametrize("kind", ["live", "cold"])
def test_a_newer_cpu_is_one_way(kind):
    assert refused(pair(OLD, NEW), kind=kind, **POLICY) == ["newer_cpu"]
    assert refused(pair(OLD, NEW), kind=kind) == refused(pair(OLD, OLD), kind=kind, **POLICY) == []


def test_a_drain_names_the_parameter_and_then_uses_a_newer_cpu_only_for_what_is_left():
    cloud = pair(OLD, NEW).guest("second", "a").host("c", gib=3, capabilities={"cpu_info": OLD})
    snapshot, given = cloud.snapshot(), {"maintenance_node": "a"}
    blocked = make_plan(snapshot, "host_maintenance", given)
    assert blocked.unresolved[0].suggestions[0].text == "Plan with -p allow_newer_cpu=true."
    allowed = make_plan(snapshot, "host_maintenance", given | {"allow_newer_cpu": True})
    assert sorted(move.destination for move in allowed.moves) == ["b", "c"]
    for made in (allowed, plan_waves(snapshot, ["a"])):
        (warning,) = made.warnings
        assert "1 guest to a newer CPU, on b." in warning and "allow_newer_cpu=false" in warning
