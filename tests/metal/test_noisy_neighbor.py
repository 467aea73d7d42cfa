"""A saturated host is relieved, and the steal that Linux measures for its guests falls.

Two hosts get one core each. The guests run at the highest priority, so that other work on the
machine does not make them wait. Debian's exporter has no steal, so libvirt's own counters are
loaded into a real Prometheus, under the names that inovex's exporter gives them.
"""

import os
import re
import time
from contextlib import contextmanager

from tests.support.command import trimtab
from tests.support.lab import wait_for
from tests.support.prometheus import prometheus
from trimtab.api import read_plan

SECONDS = 4  # Between two samples.
WINDOW = "--period", SECONDS, "--granularity", SECONDS
COUNTERS = {
    "cpu.time": "libvirt_domain_info_cpu_time_seconds_total",
    "vcpu.0.delay": "libvirt_domain_vcpu_delay_seconds_total",
}
# Linux shares a core first among sessions, if it groups them, and then among threads.
FAVOUR_GUESTS = """
for pid in $(awk 1 /run/libvirt/qemu/instance-*.pid); do
    if [ -e /proc/$pid/autogroup ]; then echo -20 >/proc/$pid/autogroup; fi
    renice --priority -20 -p $(ls /proc/$pid/task)
done
"""


@contextmanager
def measured(metal, guests, folder):
    """Watch the guests for a few samples. Yields the flags with which trimtab reads them."""
    hosts = {guest: metal.host_of(guest) for guest in guests}
    for host in set(hosts.values()):
        metal.run("on", host, "sh", "-ec", FAVOUR_GUESTS)
    points = {(guest, name): [] for guest in guests for name in COUNTERS}

    def has_enough():
        for guest, host in hosts.items():
            stats, at = metal.virsh(host, "domstats", "--cpu-total", "--vcpu", guest), time.time()
            for name in COUNTERS:
                points[guest, name].append((at, int(re.search(rf"{name}=(\d+)", stats)[1]) / 1e9))
        return all(len(own) > 3 and own[-1][0] - own[0][0] > 3 * SECONDS for own in points.values())

    wait_for(has_enough, "samples")
    series = [(COUNTERS[name], {"instance_id": g}, own) for (g, name), own in points.items()]
    with prometheus(folder, series) as url:
        config = folder / "trimtab.conf"
        config.write_text(f"[prometheus]\nurl = {url}\nseries = libvirt\nnode_exporter = false\n")
        yield "--os-cloud", "lab", "--config", config


def steal_of(flags):
    hosts = trimtab("top", *flags, *WINDOW, "compute-*", "--format", "json").json()["hosts"]
    return {guest["name"]: guest["steal_percent"] for host in hosts for guest in host["guests"]}


def test_the_noisy_guest_is_moved_and_steal_falls(metal, tmp_path):
    cores = sorted(os.sched_getaffinity(0))
    metal.configure(
        compute_1={"compute": {"cpu_shared_set": cores[0]}},
        compute_2={"compute": {"cpu_shared_set": cores[1]}},
    )
    guests = db, noisy = [metal.boot(name, "compute-1") for name in ("db", "noisy")]
    metal.load(db, cpu=100)
    metal.load(noisy, cpu=50)
    file = tmp_path / "plan.json"
    given = {"period": SECONDS, "granularity": SECONDS, "ceiling": 85}
    parameters = [word for pair in given.items() for word in ("-p", "{}={}".format(*pair))]
    parameters += ["-s", "noisy_neighbor", "--exclude", "host=compute-3"]

    def steal_before_a_move():
        """One short sample can be off on a busy machine, and then it is taken again."""
        with measured(metal, guests, tmp_path) as flags:
            steal = steal_of(flags)
            planned = trimtab("plan", *flags, *parameters, "-o", file)
            assert planned.status == 0, planned.err
            if not (moves := read_plan(file).moves):
                return None
            assert [move.instance for move in moves] == [noisy], planned.out
            applied = trimtab("apply", file, *flags, "--yes")
            assert applied.status == 0, applied.out + applied.err
        return steal

    before = wait_for(steal_before_a_move, "a plan with a move", seconds=300)
    assert before["db"] > 10 and metal.domains("compute-2") == {noisy}

    def has_fallen():
        with measured(metal, guests, tmp_path) as flags:
            after = steal_of(flags)
        print(f"Steal in percent: {before} before the move, and {after} after it.")
        return all(after[name] < before[name] / 2 for name in before)

    wait_for(has_fallen, "each guest's steal to fall by half", seconds=300)
