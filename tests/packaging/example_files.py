"""The clouds and files that the manual's examples take for granted."""

from datetime import timedelta
from functools import cache
from pathlib import Path

from msgspec.structs import replace

from tests.support.command import trimtab
from tests.support.manual import blocks
from trimtab.api import make_plan, write_json
from trimtab.demo.generate import generate_cloud
from trimtab.model.snapshot import Aggregate

demo = cache(generate_cloud)
PROD = ("--os-cloud", "prod")


def small_cloud():
    """Few guests, so that a drain is quick. One has the name that the examples use."""
    cloud = demo(hosts=24)
    first, *others = cloud.instances[::5]
    return replace(cloud, instances=[replace(first, name="web-679"), *others])


def cloud_to_patch():
    """Nothing blocks the drain of any host."""
    cloud = demo(hosts=24)
    grouped = {member for group in cloud.server_groups for member in group.members}
    free = [
        guest
        for guest in cloud.instances
        if guest.flavor.startswith("general.c") and guest.state == "active"
        if not (guest.id in grouped or guest.scheduler_hints or guest.metadata or guest.locked)
    ]
    return replace(cloud, instances=free[:8])


def succeed(*words):
    done = trimtab(*words)
    assert done.status == 0, f"{words}\n{done.out}{done.err}"


def snapshot(path, live):
    if live:
        succeed("snapshot", *PROD, "-o", path)
    else:
        write_json(path, demo())


def plan(path, live):
    if live:
        succeed("drain", *PROD, "node-001", "-o", path)
    else:
        write_json(path, make_plan(demo(), parameters={"threshold": 22}))


def applied_drain(path, _):
    if not Path("drain.json").exists():
        plan("drain.json", live=True)
        succeed("apply", "drain.json", *PROD, "--yes")
        snapshot("now.json", live=True)


def a_dead_rack(path, _):
    cloud, rack = small_cloud(), Aggregate("rack-2", ("node-001", "node-004"))
    down = {"state": "down", "forced_down": True}
    hosts = [replace(host, **down) if host.name in rack.hosts else host for host in cloud.hosts]
    write_json(path, replace(cloud, hosts=hosts, aggregates=[*cloud.aggregates, rack]))


def a_day_of_load(path, _):
    """Hourly, for the guests of cloud.json."""
    rows = ["timestamp,instance,cpu_percent,ram_mb"]
    for hours in reversed(range(24)):
        at = (demo().taken_at - timedelta(hours=hours)).isoformat()
        rows += [f"{at},{g.id},{g.usage.cpu_percent},{g.usage.ram_mb}" for g in demo().instances]
    path.write_text("\n".join(rows))


def four_weeks_of_growth(path, _):
    cloud = demo(hosts=24)
    path.parent.mkdir()
    for weeks_ago, fewer in enumerate((0, 45, 80, 130, 160)):
        then = cloud.taken_at - timedelta(weeks=weeks_ago)
        earlier = replace(cloud, taken_at=then, instances=cloud.instances[fewer:])
        write_json(path.with_stem(f"{then:%F}"), earlier)


def nova_conf(path, _):
    path.write_text("[filter_scheduler]\nenabled_filters = ComputeFilter\n")


def service_config(path, _):
    """Of a service whose tables have been made."""
    nova_conf(path, _)
    database = f"[database]\nconnection = sqlite:///{Path.cwd()}/service.db\n"
    path.write_text(f"{path.read_text()}{database}[api]\nport = 0\nauth_strategy = noauth\n")
    succeed("db", "upgrade", "--config", path)


def hook(path, _):
    (script,) = blocks("docs/patch-night.md", "shell")
    path.write_text(script)
    path.chmod(0o755)


# A file that a line reads, and that no earlier line of its page wrote, with what writes it.
FILES = {
    "cloud.json": snapshot,
    "plan.json": plan,
    "drain.json": applied_drain,
    "now.json": applied_drain,
    "outage.json": a_dead_rack,
    "day.csv": a_day_of_load,
    "snapshots/*.json": four_weeks_of_growth,
    "nova.conf": nova_conf,
    "trimtab.conf": service_config,
    "./patch.sh": hook,
}


def provide_files(words):
    """For a line that names the cloud `prod`, they are made from that cloud."""
    for before, word in zip(["", *words], words, strict=False):
        if word in FILES and before not in ("-o", "--output") and not Path(word).exists():
            FILES[word](Path(word), "prod" in words)
