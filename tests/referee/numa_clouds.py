"""Seeded clouds of NUMA guests: what trimtab may know of them, and layouts that agree with that."""

import copy
import random
from collections import Counter

from tests.support.clouds import GIB, Cloud

PINNED = {"hw:cpu_policy": "dedicated"}
CPU_SPECS = (
    *[PINNED] * 4,
    {},
    {},
    PINNED | {"hw:emulator_threads_policy": "isolate"},
    {"hw:cpu_policy": "mixed", "hw:cpu_dedicated_mask": "^0"},
)
PAGES_KB = {"2MB": 2048, "1GB": 2**20, "1048576": 2**20}


def numa_cloud(seed, hosts=4):
    """The snapshot, in which only the guests have `numa_cells`, and each host's hidden facts."""
    rng, cloud, hidden = random.Random(seed), Cloud(), {}
    huge_kb = rng.choice([0, 2048, 2**20])
    for name in (f"h{number}" for number in range(hosts)):
        nodes = rng.choice([(0,), (0, 1), (0, 1), (0, 8), (0, 1, 2, 3)])
        used = {node: Counter() for node in nodes}
        own_kb = huge_kb if rng.random() < 0.8 else rng.choice([0, 2048, 2**20])
        for number in range(rng.randint(0, 2 * len(nodes) + 1)):
            _add_guest(rng, cloud, f"{name}-{number}", name, used, own_kb)
        hidden[name] = _add_host(rng, cloud, name, used, own_kb)
    return cloud.data, hidden


def laid_out(data, hidden, seed):
    """The snapshot for the referee, with one of the layouts that trimtab cannot tell apart."""
    rng, data = random.Random(seed), copy.deepcopy(data)
    data["scheduler"]["packing_host_numa_cells_allocation_strategy"] = rng.random() < 0.5
    for host in data["hosts"]:
        facts = hidden[host["name"]]
        used, size = facts["used"], facts["cpus"]
        room = {node: size - used[node]["dedicated"] for node in used}
        dedicated = _divided(rng, facts["spare"]["dedicated"], room)
        shared = _divided(rng, host["vcpus"], {n: room[n] - dedicated[n] for n in used})
        memory = facts["memory"] or _memory(rng, used, facts["spare"])
        host["numa_cells"] = []
        for at, node in enumerate(used):
            cpus = rng.sample(range(at * size, (at + 1) * size), size)
            own = cpus[: used[node]["dedicated"] + dedicated[node]]
            rest = cpus[len(own) :][: shared[node]]
            cores = {}
            for cpu in own + rest:
                cores.setdefault(cpu // facts["threads"], []).append(cpu)
            cell = {"id": node, "dedicated": own, "shared": rest, "siblings": [*cores.values()]}
            cell["memory_mb"] = GIB * (memory[node]["ordinary"] + memory[node]["huge"])
            cell["huge_pages"] = [
                {
                    "size_kb": kb,
                    "total": _pages(memory[node]["huge"], kb) * (kb == facts["huge_kb"]),
                    "reserved": _pages(used[node]["switch"], kb) * (kb == facts["huge_kb"]),
                }
                for kb in (2048, 2**20)
            ]
            host["numa_cells"].append(cell)
    return data


def _add_guest(rng, cloud, name, host, used, huge_kb):
    count = rng.choice([1, 1, 1, 2]) if len(used) > 1 else 1
    sizes = [(rng.choice([1, 2, 2, 4]), rng.choice([1, 2, 4])) for _ in range(count)]
    specs = {"hw:numa_nodes": str(count)}
    if count > 1 and rng.random() < 0.3:
        first = sizes[0][0]
        specs["hw:numa_cpus.0"] = f"0-{first - 1}"
        specs["hw:numa_cpus.1"] = f"{first}-{first + sizes[1][0] - 1}"
        specs |= {f"hw:numa_mem.{at}": str(GIB * gib) for at, (_, gib) in enumerate(sizes)}
    else:
        sizes = [sizes[0]] * count
    specs |= rng.choice(CPU_SPECS if sizes[0][0] > 1 else CPU_SPECS[:-1])
    page_kb = None
    if huge_kb and rng.random() < 0.6:
        named = [text for text, kb in PAGES_KB.items() if kb == huge_kb]
        specs["hw:mem_page_size"], page_kb = rng.choice([*named, "large", "any"]), huge_kb
    elif rng.random() < 0.3:
        specs["hw:mem_page_size"], page_kb = rng.choice(["small", "any"]), 4
    state = rng.choice(["active"] * 4 + ["stopped"])
    host_nodes, nodes, policy = rng.sample([*used], count), [], specs.get("hw:cpu_policy")
    for at, (node, (vcpus, gib)) in enumerate(zip(host_nodes, sizes, strict=True)):
        pinned = (vcpus - (policy == "mixed" and at == 0)) if policy else 0
        used[node]["dedicated"] += pinned + (at == 0 and "hw:emulator_threads_policy" in specs)
        used[node]["shared"] += vcpus - pinned
        if page_kb == huge_kb:
            used[node].update(huge=gib, running=gib * (state == "active"))
        elif policy or page_kb or rng.random() < 0.8:  # Nova lets the others overcommit a node.
            used[node]["ordinary"] += gib
        cpus = {"pinned_vcpus": pinned, "shared_vcpus": vcpus - pinned}
        nodes.append({"host_node": node, "memory_mb": GIB * gib, **cpus})
    fields = {"numa_cells": {"host_nodes": host_nodes, "page_size_kb": page_kb}, "state": state}
    if rng.random() < 0.9:
        fields["numa"] = {"host": host, "nodes": nodes, "page_size_kb": page_kb}
    vcpus, gib = map(sum, zip(*sizes, strict=True))
    cloud.guest(name, host, vcpus=vcpus, gib=gib, specs=specs, **fields)


def _add_host(rng, cloud, name, used, huge_kb):
    count, threads = len(used), rng.choice([1, 2])
    spare = {kind: rng.randint(0, 7 * count) for kind in ("dedicated", "ordinary", "huge")}
    spare["huge"] *= bool(huge_kb)
    for node in used.values():
        node["ordinary"] += 1
        if huge_kb and rng.random() < 0.3:  # Open vSwitch holds some, which Nova has reserved.
            node.update(huge=1, running=1, switch=1)
    whole = sum(used.values(), Counter())
    dedicated, shared = whole["dedicated"] + spare["dedicated"], rng.randint(1, 6 * count)
    cpus = max(-(-(dedicated + shared) // count), *(each["dedicated"] for each in used.values()))
    cpus += rng.choice([0, 0, 2])
    cpus += cpus % threads
    memory = _memory(rng, used, spare) if rng.random() < 0.6 else None
    kb, usage = huge_kb or 2048, {}

    def pool(total, running, **node):
        free = _pages(total - running, kb)
        return {"size_kb": kb, "total": _pages(total, kb), "free": free, **node}

    if rng.random() < 0.95:
        usage["huge_pages"] = [pool(whole["huge"] + spare["huge"], whole["running"])]
        for node, own in (memory or {}).items():
            usage["huge_pages"].append(pool(own["huge"], used[node]["running"], node=node))
            size = {"node": node, "memory_mb": GIB * (own["huge"] + own["ordinary"])}
            usage.setdefault("numa_nodes", []).append(size)
    topology = {"cells": count, "sockets": 1, "cores": cpus // threads, "threads": threads}
    cloud.host(
        name,
        vcpus=shared,
        gib=sum(whole[kind] + spare[kind] for kind in ("ordinary", "huge")),
        cpu_allocation_ratio=rng.choice([1.0, 1.5, 4.0, 16.0]),
        ram_allocation_ratio=rng.choice([1.0, 1.0, 1.5, 0.9]),
        inventories={"PCPU": {"total": dedicated}},
        capabilities={"cpu_info": {"arch": "x86_64", "topology": topology}},
        usage=usage,
    )
    facts = {"used": used, "spare": spare, "cpus": cpus, "threads": threads}
    return facts | {"memory": memory, "huge_kb": huge_kb}


def _memory(rng, used, spare):
    """The GiB that each node has, of ordinary and of huge pages."""
    parts = {kind: _divided(rng, spare[kind], dict.fromkeys(used, 999)) for kind in spare}
    return {node: {kind: used[node][kind] + parts[kind][node] for kind in parts} for node in used}


def _divided(rng, amount, room):
    """Evenly, or as unevenly as the nodes' room allows: these are the worst cases."""
    parts, order, style = dict.fromkeys(room, 0), rng.sample([*room], len(room)), rng.randrange(3)
    for _ in range(amount):
        able = [node for node in order if parts[node] < room[node]]
        parts[(able[0], min(able, key=parts.get), rng.choice(able))[style]] += 1
    return parts


def _pages(gib, size_kb):
    return gib * 2**20 // size_kb
