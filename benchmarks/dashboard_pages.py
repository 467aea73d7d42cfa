"""How long each page of the dashboard takes on a large cloud, as a ratio to a small one.

    python -m benchmarks.dashboard_pages [--hosts 5000]

Each request for a host, a guest or a search asks for another one, so no answer can come from a
cache of its own. The time is the process's CPU time, with no login and no network. It exits with 1
if the ratio of a page's medians is over the limit.
"""

import argparse
import random
import statistics
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

from werkzeug.test import Client

from tests.support.engines import Service
from trimtab.config.service_settings import ApiOptions
from trimtab.config.settings import Settings
from trimtab.demo.generate import generate_cloud
from trimtab.service.dashboard.app import create_service
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

SMALL, LIMIT, REQUESTS = 100, 3.0, 15


def addresses(service, cloud):
    """For each page, a function from a host and a guest to its address."""
    balance = service.planned()
    drain = service.planned("host_maintenance", {"maintenance_node": cloud.hosts[0].name})
    ran = service.planned("host_maintenance", {"maintenance_node": cloud.hosts[1].name})
    service.set(ran, state="SUCCEEDED", hostname="one")
    audit = service.audit(audit_type="EVENT")
    print(f"{len(cloud.hosts):,} hosts: the plan has {len(service.actions(balance)):,} moves")
    plan, aggregate = (
        f"plans/{balance.uuid}",
        max(cloud.aggregates, key=lambda a: len(a.hosts)).name,
    )
    fixed = {
        "cloud": "",
        "cloud, by aggregate": "?by=aggregate",
        "hosts": "hosts",
        "aggregate": f"aggregates/{aggregate}",
        "capacity": "capacity",
        "audits": "audits",
        "audit": f"audits/{balance.audit_uuid}",
        "new audit": "new-audit",
        "edit audit": f"audits/{audit.uuid}/edit",
        "plans": "plans",
        "plan": plan,
        "start": f"{plan}/start",
        "skip": f"actions/{service.actions(drain)[0].uuid}/skip",
        "undo": f"plans/{ran.uuid}/undo",
        "drain": f"drain?aggregate={aggregate}",
        "give back": f"give-back?aggregate={aggregate}",
    }
    return {name: lambda *_, path=path: path for name, path in fixed.items()} | {
        "host": lambda host, _: f"hosts/{host.name}",
        "guest": lambda _, guest: f"guests/{guest.id}",
        "search": lambda _, guest: f"search?q={guest.name[:-1]}",
        "search in a plan": lambda _, guest: f"{plan}?q={guest.name}",
        "why not": lambda _, guest: f"{plan}/why-not?guest={guest.id}",
    }


def timings(folder, hosts):
    """For each page: the first request's seconds, the median of the others, and its bytes."""
    with closing(Store(f"sqlite:///{folder}/empty.db")) as store:
        upgrade(store)
    cloud, rng, found = generate_cloud(hosts=hosts), random.Random(1), {}
    service = Service(
        SimpleNamespace(snapshot=lambda: cloud), folder / "empty.db", folder / f"{hosts}.db"
    )
    client = Client(create_service(Settings(api=ApiOptions(auth_strategy="noauth")), service.store))
    for name, address in addresses(service, cloud).items():
        seconds = []
        for _ in range(1 + REQUESTS):
            path = f"/dashboard/{address(rng.choice(cloud.hosts), rng.choice(cloud.instances))}"
            began = time.process_time()
            reply = client.get(path, environ_base={"REMOTE_ADDR": "127.0.0.1"})
            seconds.append(time.process_time() - began)
            assert reply.status_code in (200, 303), (path, reply.status)
        found[name] = seconds[0], statistics.median(seconds[1:]), len(reply.data)
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--hosts", type=int, default=5000)
    hosts = parser.parse_args().hosts
    with tempfile.TemporaryDirectory() as folder:
        small, large = timings(Path(folder), SMALL), timings(Path(folder), hosts)
    print(
        f"{'page':20} {'small, ms':>10} {'large, ms':>10} {'ratio':>6} {'first, ms':>10} {'kB':>6}"
    )
    ratios = {name: large[name][1] / small[name][1] for name in small}
    for name, (first, median, size) in large.items():
        times = f"{1000 * small[name][1]:10.1f} {1000 * median:10.1f}"
        print(f"{name:20} {times} {ratios[name]:6.1f} {1000 * first:10.0f} {size // 1000:6}")
    return int(max(ratios.values()) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
