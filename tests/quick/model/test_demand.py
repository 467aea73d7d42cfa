"""What a flavor and an image ask of Placement."""

import pytest

from trimtab.model.demand import demand_of
from trimtab.model.image_properties import parse_properties
from trimtab.model.snapshot import Flavor, Image

PLAIN = {"VCPU": 4, "MEMORY_MB": 2048, "DISK_GB": 17}
PINNED = {"hw:cpu_policy": "dedicated"}


def demand(specs, properties=None, volume_backed=False):
    flavor = Flavor("f", 4, 2048, 10, ephemeral_gb=5, swap_mb=1025, extra_specs=specs)
    return demand_of(flavor, Image("i", properties or {}), volume_backed)


@pytest.mark.parametrize(
    ("specs", "changes"),
    [
        ({}, {}),
        ({"resources:VCPU": "0", "resources:CUSTOM_X": "2"}, {"VCPU": 0, "CUSTOM_X": 2}),
        ({"resources1:DISK_GB": "1", "resources2:DISK_GB": "2"}, {"DISK_GB": 3}),
        ({"resources:VCPU": "-1", "resources:MEMORY_MB": "1.5", "resources:NO_SUCH": "1"}, {}),
        (PINNED, {"VCPU": 0, "PCPU": 4}),
        (PINNED | {"hw:emulator_threads_policy": "isolate"}, {"VCPU": 0, "PCPU": 5}),
        ({"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "^0"}, {"VCPU": 1, "PCPU": 3}),
    ],
)
def test_resources(specs, changes):
    expected = {name: amount for name, amount in (PLAIN | changes).items() if amount}
    assert (demand(specs).resources, demand(specs).problem) == (expected, None)


def test_a_root_volume_leaves_ephemeral_and_swap():
    assert demand({}, volume_backed=True).resources["DISK_GB"] == 7


def test_pinned_cpus_are_vcpus_on_a_host_without_pcpu():
    assert demand(PINNED).resources_unpinned == PLAIN


@pytest.mark.parametrize(
    ("specs", "properties", "traits"),
    [
        ({}, {"trait:CUSTOM_A": "required", "trait:CUSTOM_B": "forbidden"}, {"CUSTOM_A"}),
        (PINNED, {"hw_cpu_thread_policy": "require"}, {"HW_CPU_HYPERTHREADING"}),
        (PINNED | {"hw:cpu_thread_policy": "prefer"}, {"hw_cpu_thread_policy": "require"}, set()),
        ({}, {"hw_firmware_stateless": "true"}, set()),
    ],
)
def test_required_traits(specs, properties, traits):
    found = demand(specs, properties)
    assert (found.required_traits, found.forbidden_traits, found.problem) == (traits, set(), None)


@pytest.mark.parametrize(
    ("specs", "properties", "words"),
    [
        ({"hw:tpm_version": "1.2"}, {"hw_tpm_version": "2.0"}, "to 1.2, and the image to 2.0"),
        ({"hw:sound_model": "loud"}, {}, "hw:sound_model is 'loud', not one of"),
        ({}, {"hw_video_ram": "lots"}, "hw_video_ram is 'lots', not a number"),
        ({"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "0-" + "9" * 12}, {}, "CPU mask"),
    ],
)
def test_a_guest_that_nova_cannot_read_still_holds_its_room(specs, properties, words):
    found = demand(specs, properties)
    assert words in found.problem
    assert found.resources == PLAIN


@pytest.mark.parametrize(
    ("raw", "parsed"),
    [
        ({"architecture": "AMD64", "made_up": "x"}, {"hw_architecture": "x86_64"}),
        ({"vm_mode": "pv", "hw_vm_mode": "hv"}, {"hw_vm_mode": "hvm"}),
        ({"hw_pmu": "Yes", "hw_video_ram": "064"}, {"hw_pmu": True, "hw_video_ram": 64}),
        ({"hw_vif_model": "VirtualE1000"}, {"hw_vif_model": "e1000"}),
        ({"vmware_adaptertype": "ide"}, {"hw_disk_bus": "ide"}),
        ({"hw_numa_mem.0": "512", "hw_numa_mem.2": "1"}, {"hw_numa_mem": "[512]"}),
    ],
)
def test_image_properties(raw, parsed):
    assert parse_properties(raw) == parsed
