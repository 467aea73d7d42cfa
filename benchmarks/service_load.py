"""How the API answers while a large audit runs, and as its history grows.

    python -m benchmarks.service_load [--hosts 5000] [--clients 50]

It exits with 1 if a request fails or a ratio is over its limit.
"""

import argparse
import statistics
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import requests

from tests.support.lab import wait_for
from tests.support.sandbox import sandbox_process
from tests.support.served import Served
from tests.support.stored_records import Api, add_plan
from trimtab.demo.generate import generate_cloud
from trimtab.formats.files import write_json
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade

AUDIT = {"audit_type": "ONESHOT", "goal": "workload_balancing", "name": "large"}
READS = ("audits", "action_plans", "actions?limit=20", "goals", "audit_templates", "services")
PAUSE = 0.2  # Between one client's requests.


def load(url, clients, until):
    """Each request's seconds, and the failures. One request in ten writes."""
    seconds, failures, done = [], [], threading.Event()

    def client(number):
        with requests.Session() as session:
            while not done.wait(PAUSE):
                number += 1
                began = time.perf_counter()
                try:
                    if number % 10:
                        reply = session.get(f"{url}/v1/{READS[number % len(READS)]}", timeout=60)
                    else:
                        body = {"paused": False, "reason": str(number)}
                        reply = session.put(f"{url}/v1/automation", json=body, timeout=60)
                    reply.raise_for_status()
                except requests.RequestException as error:
                    failures.append(error)
                seconds.append(time.perf_counter() - began)

    with ThreadPoolExecutor(clients) as pool:
        for number in range(clients):
            pool.submit(client, number)
        try:
            until()
        finally:
            done.set()
    return seconds, failures


def during_an_audit(folder, hosts, clients):
    write_json(folder / "cloud.json", generate_cloud(hosts=hosts))
    with sandbox_process(folder / "cloud.json") as cloud, Served(folder, cloud=cloud) as served:

        def audit():
            served.call("POST", "/v1/audits", AUDIT).raise_for_status()
            wait_for(lambda: state()["state"] not in ("PENDING", "ONGOING"), "the audit", 3600)
            assert state()["state"] == "SUCCEEDED", state()["status_message"]

        def state():
            return served.call("GET", "/v1/audits/large").json()

        def has_read():
            return "trimtab_data_model_age_seconds" in served.call("GET", "/metrics").text

        wait_for(has_read, "the cloud to be read", 3600)
        load(served.url, clients, lambda: time.sleep(3))  # Warms the workers.
        runs = {"idle": load(served.url, clients, lambda: time.sleep(20))}
        runs[f"audit of {hosts:,} hosts"] = load(served.url, clients, audit)
    slowest = []
    for name, (seconds, failures) in runs.items():
        slowest.append(statistics.quantiles(seconds, n=20)[-1])
        print(f"{name}: {len(seconds):,} requests, {len(failures)} errors, p95 {slowest[-1]:.3f} s")
        for cause, count in Counter(map(str, failures)).most_common(5):
            print(f"  {count} times: {cause}")
    ratio = slowest[1] / slowest[0]
    print(f"p95 during the audit over p95 when idle: {ratio:.2f} (limit 3)")
    return ratio <= 3 and not any(failures for _, failures in runs.values())


def listing(folder):
    """CPU time, with the two databases taking turns."""
    servers = []
    for plans in (10, 1000):
        store = Store(f"sqlite:///{folder}/{plans}.db")
        upgrade(store)
        last = [add_plan(store, actions=100) for _ in range(plans)][-2]
        api = Api(store)
        marker = api("GET", f"/v1/actions?action_plan_uuid={last}")["actions"][0]["uuid"]
        audit = api("GET", f"/v1/action_plans/{last}")["audit_uuid"]
        queries = {
            "the first page": "",
            "a late page": f"limit=100&marker={marker}",
            "the newest": "limit=100&sort_dir=desc",
            "of one plan": f"action_plan_uuid={last}",
            "of one audit": f"audit_uuid={audit}",
        }
        servers.append((api, queries))
    ratios = []
    for name in queries:
        seconds = [], []
        for _ in range(15):
            for taken, (api, queries) in zip(seconds, servers, strict=True):
                began = time.process_time()
                api("GET", f"/v1/actions?{queries[name]}")
                taken.append(time.process_time() - began)
        ratios.append(statistics.median(seconds[1]) / statistics.median(seconds[0]))
        print(f"actions, {name}: 100,000 stored over 1,000 stored: {ratios[-1]:.2f} (limit 2)")
    return max(ratios) <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--hosts", type=int, default=5000)
    parser.add_argument("--clients", type=int, default=50)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        met = [listing(folder), during_an_audit(folder, options.hosts, options.clients)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
