"""Rules for `random_cloud` about what flavors and images ask of Placement."""

TPM = "COMPUTE_SECURITY_TPM_"
SECRET = TPM + "SECRET_SECURITY_"
SEV = {"hw_firmware_type": "uefi", "hw_machine_type": "q35"}
ENCRYPTED = "COMPUTE_EPHEMERAL_ENCRYPTION"
THREADS = "HW_CPU_HYPERTHREADING"
PINNED, MIXED = {"hw:cpu_policy": "dedicated"}, {"hw:cpu_policy": "mixed"}

# Extra specs, image properties, and the traits and resource classes that could matter to them.
PINNING = [
    (PINNED, {}, "PCPU"),
    ({}, {"hw_cpu_policy": "dedicated"}, "PCPU"),
    (PINNED | {"hw:emulator_threads_policy": "isolate"}, {"hw_cpu_policy": "shared"}, "PCPU"),
    (PINNED | {"hw:emulator_threads_policy": "share", "resources:VCPU": "0"}, {}, "PCPU"),
    (PINNED | {"hw:cpu_thread_policy": "require"}, {}, f"PCPU {THREADS}"),
    (PINNED, {"hw_cpu_thread_policy": "isolate"}, f"PCPU {THREADS}"),
    (PINNED | {"hw:cpu_thread_policy": "prefer"}, {"hw_cpu_thread_policy": "require"}, "PCPU"),
    (MIXED | {"hw:cpu_dedicated_mask": "0-2, ^1"}, {}, "PCPU"),
    (MIXED | {"hw:cpu_dedicated_mask": " ^0"}, {"hw_cpu_realtime_mask": "1"}, "PCPU"),
    (MIXED | {"hw:cpu_realtime": "yes", "hw:cpu_realtime_mask": "^0-2"}, {}, "PCPU"),
    (
        MIXED | {"hw:cpu_realtime": "on", "hw:cpu_realtime_mask": "3"},
        {"hw_cpu_realtime_mask": "^0"},
        "PCPU",
    ),
    (MIXED | {"hw:cpu_realtime": "1", "hw:emulator_threads_policy": "isolate"}, {}, "PCPU"),
    ({"resources:PCPU": "4"}, {}, "PCPU"),
    ({"hw:cpu_policy": "shared"}, {"hw_numa_nodes": "2"}, ""),
    ({"hw:mem_page_size": "large"}, {"hw_mem_page_size": "2MB"}, ""),
    ({"hw:pmem": "4gb, 4gb,,x-1"}, {}, "CUSTOM_PMEM_NAMESPACE_4GB CUSTOM_PMEM_NAMESPACE_X_1"),
]
AMOUNTS = [
    ({"resources:VCPU": "0", "resources:MEMORY_MB": "0", "resources:DISK_GB": "0"}, {}, ""),
    ({"resources:VCPU": "20"}, {}, ""),
    ({"resources:MEMORY_MB": " 20_000 "}, {}, ""),
    ({"resources1:DISK_GB": "300", "resources_b:DISK_GB": "+200"}, {}, ""),
    ({"resources:VCPU": "-1", "resources:MEMORY_MB": "1.5", "resources:DISK_GB": ""}, {}, ""),
    ({"resources:NO_SUCH": "1", "resources:vgpu": "1", "resources.1:VGPU": "1"}, {}, "VGPU"),
    ({"resources:VGPU": "2", "resources1:VGPU": "1", "trait1:CUSTOM_A": "required"}, {}, "VGPU"),
    ({"trait-x:CUSTOM_A": "forbidden", "resources-x:VGPU": "1"}, {}, "VGPU CUSTOM_A"),
    ({"trait:CUSTOM_A": "Required"}, {"trait:CUSTOM_B": "forbidden"}, "CUSTOM_A CUSTOM_B"),
    ({"trait:COMPUTE_STATUS_DISABLED": "forbidden"}, {}, "COMPUTE_STATUS_DISABLED"),
]
DEVICES = [
    ({"hw:tpm_version": "1.2"}, {}, f"{TPM}1_2 {TPM}TIS {SECRET}USER"),
    ({}, {"hw_tpm_version": "2.0", "hw_tpm_model": "tpm-crb"}, f"{TPM}2_0 {TPM}CRB {SECRET}USER"),
    (
        {"hw:tpm_secret_security": "host", "hw:tpm_version": "2.0"},
        {"hw_tpm_version": "2.0"},
        f"{TPM}2_0 {TPM}TIS {SECRET}HOST",
    ),
    (
        {"hw:tpm_secret_security": "deployment"},
        {"hw_tpm_version": "2.0"},
        f"{TPM}2_0 {TPM}TIS {SECRET}DEPLOYMENT",
    ),
    ({"hw:tpm_model": "tpm-tis", "hw:tpm_secret_security": "host"}, {}, f"{TPM}TIS"),
    ({"hw:mem_encryption": "True"}, SEV, "MEM_ENCRYPTION_CONTEXT HW_CPU_X86_AMD_SEV"),
    (
        {"hw:mem_encryption_model": "amd-sev-es"},
        SEV | {"hw_mem_encryption": "yes"},
        "MEM_ENCRYPTION_CONTEXT HW_CPU_X86_AMD_SEV_ES",
    ),
    ({"hw:mem_encryption": "no", "resources:MEM_ENCRYPTION_CONTEXT": "1"}, {}, ""),
    ({"pci_passthrough:alias": "nic:1"}, {}, ""),
    ({"accel:device_profile": "fpga"}, {}, "COMPUTE_ACCELERATORS"),
    ({"accel:device_profile": "smart-nic"}, {"os_type": "linux"}, "COMPUTE_ACCELERATORS"),
    ({"pci_passthrough:alias": "", "accel:device_profile": ""}, {}, ""),
]
FEATURES = [
    ({"os:secure_boot": "required"}, {}, "COMPUTE_SECURITY_UEFI_SECURE_BOOT"),
    ({}, {"os_secure_boot": "required"}, "COMPUTE_SECURITY_UEFI_SECURE_BOOT"),
    ({"os:secure_boot": "optional"}, {}, "COMPUTE_SECURITY_UEFI_SECURE_BOOT"),
    ({"hw:maxphysaddr_mode": "passthrough"}, {}, "COMPUTE_ADDRESS_SPACE_PASSTHROUGH"),
    ({}, {"hw_maxphysaddr_mode": "emulate"}, "COMPUTE_ADDRESS_SPACE_EMULATED"),
    ({}, SEV | {"hw_firmware_stateless": "true"}, "COMPUTE_SECURITY_STATELESS_FIRMWARE"),
    ({}, {"hw_firmware_stateless": "true"}, "COMPUTE_SECURITY_STATELESS_FIRMWARE"),
    ({"hw:pci_numa_affinity_policy": "socket"}, {}, "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"),
    ({}, {"hw_pci_numa_affinity_policy": "legacy"}, "COMPUTE_SOCKET_PCI_NUMA_AFFINITY"),
    ({"hw:virtio_packed_ring": " ON "}, {}, "COMPUTE_NET_VIRTIO_PACKED"),
    ({}, {"hw_virtio_packed_ring": "maybe"}, "COMPUTE_NET_VIRTIO_PACKED"),
    ({"hw:ephemeral_encryption": "t"}, {}, ENCRYPTED),
    (
        {"hw:ephemeral_encryption_format": "luksv2"},
        {"hw_ephemeral_encryption": "1"},
        f"{ENCRYPTED} {ENCRYPTED}_LUKSV2",
    ),
    ({"hw:ephemeral_encryption_format": "luks"}, {}, f"{ENCRYPTED}_LUKS"),
    ({"hw:sound_model": "virtio"}, {}, "COMPUTE_SOUND_MODEL_VIRTIO"),
    ({}, {"hw_sound_model": "ac97"}, "COMPUTE_SOUND_MODEL_VIRTIO"),
]
MODELS = [
    ({}, {"hw_disk_bus": "scsi"}, "COMPUTE_STORAGE_BUS_SCSI"),
    ({}, {"hw_cdrom_bus": "ide", "hw_video_model": "qxl"}, "COMPUTE_STORAGE_BUS_IDE"),
    ({}, {"vmware_adaptertype": "ide"}, "COMPUTE_STORAGE_BUS_IDE"),
    ({}, {"vmware_adaptertype": "paraVirtual"}, "COMPUTE_STORAGE_BUS_SCSI"),
    ({}, {"vmware_adaptertype": "ide", "hw_disk_bus": "sata"}, "COMPUTE_STORAGE_BUS_SATA"),
    ({}, {"hw_vif_model": "VirtualE1000"}, "COMPUTE_NET_VIF_MODEL_E1000"),
    ({}, {"hw_vif_model": "spapr-vlan"}, "COMPUTE_NET_VIF_MODEL_SPAPR_VLAN"),
    ({}, {"architecture": "AMD64"}, "HW_ARCH_X86_64"),
    ({}, {"hw_emulation_architecture": "aarch64"}, "COMPUTE_ARCH_AARCH64"),
    ({}, {"hw_viommu_model": "intel", "hw_disk_bus": "usb"}, "COMPUTE_STORAGE_BUS_USB"),
]


def give(cloud, guests, specs, properties):
    """A flavor and an image that no other rule changes: Nova refuses many combinations."""
    name = f"odd-{len(cloud.data['flavors'])}"
    flavor = {"name": name, "vcpus": 4, "ram_mb": 2048, "disk_gb": 10, "extra_specs": dict(specs)}
    cloud.data["flavors"] = [*cloud.data["flavors"], flavor]
    cloud.data["images"] = [*cloud.data["images"], {"id": name, "properties": dict(properties)}]
    for guest in guests:
        guest |= {"flavor": name, "image": name}


def _features(cloud, table):
    for specs, properties, needs in cloud.rng.sample(table, 6):
        give(cloud, cloud.some(cloud.guests, 0.2), specs, properties)
        for name in needs.split():
            for host in cloud.some(cloud.hosts, 0.75):
                if name in ("PCPU", "VGPU", "MEM_ENCRYPTION_CONTEXT") or "PMEM" in name:
                    total = cloud.rng.randint(1, 14)
                    host["inventories"][name] = {"total": total, "reserved": cloud.pick(0, 1)}
                    host["inventories"][name]["allocation_ratio"] = cloud.pick(1, 1.5, 4)
                else:
                    host["traits"].append(name)


def pinning(cloud):
    cloud.enable("NUMATopologyFilter")
    _features(cloud, PINNING)


def amounts(cloud):
    _features(cloud, AMOUNTS)


def devices(cloud):
    cloud.enable("PciPassthroughFilter", "MetricsFilter", "AllHostsFilter")
    _features(cloud, DEVICES)


def features(cloud):
    _features(cloud, FEATURES)
    # Only some of the traits that a feature implies let a guest into an isolated aggregate.
    cloud.scheduler["enable_isolated_aggregate_filtering"] = True
    for host in cloud.some(cloud.hosts, 0.25):
        for trait in cloud.some(host["traits"], 0):
            cloud.aggregate([host], {f"trait:{trait}": cloud.pick("required", "forbidden")})


def device_models(cloud):
    cloud.scheduler["image_metadata_prefilter"] = cloud.rng.random() < 0.8
    _features(cloud, MODELS)
