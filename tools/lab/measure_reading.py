"""Time a serial read, a parallel read and a refresh of a lab, which is erased first.

From the repository's root: python -m tools.lab.measure_reading DIR PORT
"""

import argparse
import os
import signal
import statistics
import subprocess
import time
import uuid

from tests.support.lab import Lab
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud

TABLES = (
    ("nova.instances", "uuid"),
    ("nova.instance_extra", "instance_uuid"),
    ("nova.instance_system_metadata", "instance_uuid"),
    ("nova.instance_info_caches", "instance_uuid"),
    ("nova_api.instance_mappings", "instance_uuid"),
    ("nova_api.request_specs", "instance_uuid"),
)


def sql(lab, statements):
    login = ["-h127.0.0.1", f"-P{int(lab.port) + 5}", "-ulab", f"-p{lab.variables['OS_PASSWORD']}"]
    command = ["mariadb", "--no-defaults", "-N", *login]
    return subprocess.check_output(command, input=statements, text=True)


def copy_server(lab, server, count):
    """Booting hundreds would take too long, so the rest are copies in the database."""
    copies = [str(uuid.uuid4()) for _ in range(count)]
    for table, key in TABLES:
        names = [row.split("\t")[0] for row in sql(lab, f"SHOW COLUMNS FROM {table}").splitlines()]
        columns = ", ".join(f"`{name}`" for name in names if name != "id")
        values = columns.replace(f"`{key}`", "@new").replace(
            "`spec`", f"REPLACE(spec, '{server}', @new)"
        )
        insert = f"INSERT INTO {table} ({columns}) SELECT {values} FROM {table} WHERE {key} = "
        sql(lab, "".join(f"SET @new = '{copy}'; {insert}'{server}';" for copy in copies))
    held = lab.placement.get(f"/allocations/{server}").json() | {"consumer_generation": None}
    held["consumer_type"] = "INSTANCE"
    lab.placement.post("/allocations", json=dict.fromkeys(copies, held))


def main(directory, port, guests_a_host, api_workers, rounds, keep):
    lab = Lab(directory, port)
    try:
        lab.start(fresh=not keep)
        lab.reset()
        servers = [lab.boot(host, host, wait=False) for host in lab.hosts]
        lab.wait(*servers)
        for server in servers:
            copy_server(lab, server, guests_a_host - 1)
        api = int((lab.directory / "run/nova-api.pid").read_text().split()[0])
        for _ in range(api_workers - 1):
            os.kill(api, signal.SIGTTIN)  # Gunicorn adds a worker.
            time.sleep(8)
        os.environ["OS_CLIENT_CONFIG_FILE"] = str(lab.clouds_yaml)
        before = read_cloud(connect("lab"))
        for server in servers:
            lab.act(server, "lock")
        cases = {"serial": {"parallel": 1}, "parallel": {}, "refresh": {"previous": before}}
        times = {name: [] for name in cases}
        for name, options in [*cases.items()] * rounds:
            connection, began = connect("lab"), time.monotonic()
            count = len(read_cloud(connection, **options).instances)
            times[name].append(time.monotonic() - began)
        for name, seconds in times.items():
            ratio = statistics.median(seconds) / statistics.median(times["serial"])
            print(
                f"{name:9}{count} guests, {ratio:.2f} of serial;", *(f"{s:.1f} s" for s in seconds)
            )
    finally:
        if not keep:
            lab.stop()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory")
    parser.add_argument("port")
    parser.add_argument("--guests-a-host", type=int, default=100, help="2 or more")
    parser.add_argument("--api-workers", type=int, default=4)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--keep", action="store_true", help="use a running lab, and leave it up")
    main(**vars(parser.parse_args()))
