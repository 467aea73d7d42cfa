"""One seeded sequence of calls goes to real Nova and to the sandbox, which must answer alike."""

from collections import Counter
from random import Random

from tests.support.lab import ENDED, HOST, HOSTS, TASK, wait_for
from tests.support.sandbox import Paused
from tests.support.sandbox_of_lab import snapshot_of

CALLS = 340
AGGREGATES = ("gold", "silver", "east", "west", "spare")
FLAVORS = ("small", "large", "special", "spare")
ZONES = ("east", "west", "nova")
SCOPE = "aggregate_instance_extra_specs:"
METADATA = (
    *(("tier", value) for value in ("gold", "silver", "gold,silver", None)),
    *(("availability_zone", value) for value in (*ZONES, None, "a:b")),
    *((f"{name}_weight_multiplier", v) for name in ("ram", "cpu", "disk") for v in ("-2", "3")),
    ("ram_weight_multiplier", "many"),
    ("max_instances_per_host", "30"),  # Not reached: after a revert, Nova counts one too many.
    ("instance_type", "small,special"),
    ("instance_type", None),
    ("bad/key", "x"),
)
SPECS = (
    *((f"{SCOPE}tier", value) for value in ("gold", "silver", "<or> gold <or> silver")),
    ("hw:cpu_policy", "sometimes"),
    ("trait:HW_CPU_X86_AVX", "forbidden"),
    ("trait:HW_CPU_X86_AVX", "perhaps"),
    ("note", "unscoped"),
)
USAGE = ("vcpus_used", "memory_mb_used", "local_gb_used")


class Both:
    """Records have other ids on each side, so `ids` holds a pair for each name."""

    def __init__(self, lab, seed):
        self.rng, self.lab = Random(seed), lab
        self.sandbox = Paused(snapshot_of(lab), lab.image, break_tie=self.as_nova_did)
        self.ids, self.guests, self.log = {}, [], []
        self.statuses, self.outcomes = Counter(), Counter()
        self.novas_host = None

    def as_nova_did(self, winners):
        self.outcomes["single winner" if len(winners) == 1 else "tie"] += 1
        return self.novas_host if self.novas_host in winners else winners[0]

    def send(self, method, path, body=None, name=None, between=None):
        """`{}` in the path is the id of `name`. `body` may be a function of the side."""
        replies = []
        for side, cloud in enumerate((self.lab, self.sandbox)):
            own = body(side) if callable(body) else body
            target = path.format(self.ids.get(name, (999_999, 999_999))[side])
            replies.append(cloud.compute.request(target, method, json=own, raise_exc=False))
            if side == 0 and between and replies[0].ok:
                between(replies[0])
        self.sandbox.settle()
        nova, sandbox = replies
        self.log.append(f"{method} {path} {name} {own} -> {nova.status_code}")
        assert nova.status_code == sandbox.status_code, (self.log[-1], nova.text, sandbox.text)
        self.statuses[nova.status_code] += 1
        return replies if nova.ok else None

    def create(self, path, kind, name, body, between=None):
        if replies := self.send("POST", path, body, between=between):
            self.ids[name] = [reply.json()[kind]["id"] for reply in replies]
        return replies

    def host(self):
        return self.rng.choice((*HOSTS, *HOSTS, "nowhere"))

    # Aggregates and flavors

    def create_aggregate(self, name=None, zone=None):
        name = name or self.rng.choice(AGGREGATES)
        zone = name if name in ZONES else zone
        body = {"aggregate": {"name": name, "availability_zone": zone}}
        self.create("/os-aggregates", "aggregate", name, body)

    def act_on_aggregate(self, action, name=None):
        name = name or self.rng.choice(AGGREGATES)
        if replies := self.send("POST", "/os-aggregates/{}/action", action, name):
            shown = [reply.json()["aggregate"] for reply in replies]
            nova, sandbox = ((set(each["hosts"]), each["metadata"]) for each in shown)
            assert nova == sandbox, self.log[-1]

    def add_host(self):
        self.act_on_aggregate({"add_host": {"host": self.host()}})

    def remove_host(self):
        self.act_on_aggregate({"remove_host": {"host": self.host()}})

    def set_metadata(self):
        self.act_on_aggregate({"set_metadata": {"metadata": dict([self.rng.choice(METADATA)])}})

    def update_aggregate(self):
        change = self.rng.choice([{"name": "all"}, {"availability_zone": self.rng.choice(ZONES)}])
        self.send("PUT", "/os-aggregates/{}", {"aggregate": change}, self.rng.choice(AGGREGATES))

    def delete_aggregate(self):
        self.send("DELETE", "/os-aggregates/{}", name=self.rng.choice(AGGREGATES))

    def create_flavor(self, name=None):
        rng = self.rng
        sizes = {"vcpus": rng.randint(1, 12), "ram": 1000 * rng.randint(1, 40)}
        sizes["disk"] = rng.randint(1, 500)
        if not name:
            name, sizes["vcpus"] = rng.choice(FLAVORS), rng.choice((0, 2, 6, 40))
        self.send("POST", "/flavors", {"flavor": {"id": name, "name": name, **sizes}})

    def set_spec(self):
        flavor, specs = self.rng.choice(FLAVORS[2:]), dict([self.rng.choice(SPECS)])
        self.send("POST", f"/flavors/{flavor}/os-extra_specs", {"extra_specs": specs})

    def unset_spec(self):
        flavor, key = self.rng.choice(FLAVORS[2:]), self.rng.choice(SPECS)[0]
        self.send("DELETE", f"/flavors/{flavor}/os-extra_specs/{key}")

    def delete_flavor(self):
        self.send("DELETE", f"/flavors/{self.rng.choice(FLAVORS[2:])}")

    # Guests

    def boot(self):
        rng, name = self.rng, f"guest-{len(self.log)}"
        server = {"name": name, "flavorRef": rng.choice(FLAVORS), "imageRef": self.lab.image}
        server |= rng.choice(
            [
                *[{}] * 4,
                {"availability_zone": rng.choice(ZONES)},
                {"availability_zone": f"{rng.choice(ZONES)}:{self.host()}"},
                {"host": self.host()},
            ]
        )
        hint, other = rng.choice([None] * 4 + ["group", "group", "different_host"]), None
        if hint == "group":
            other = rng.choice(("anti-affinity", "soft-affinity", "soft-anti-affinity"))
        elif hint and self.guests:
            other = rng.choice(self.guests)

        def body(side):
            hints = {hint: self.ids[other][side]} if other else {}
            return {"server": {**server, "networks": "none"}, "os:scheduler_hints": hints}

        def built(reply):
            self.at_rest(reply.json()["server"]["id"])

        self.wait_for_the_usage()
        if self.create("/servers", "server", name, body, built):
            self.guests.append(name)
            if self.compare(name, "boot") == "ERROR":
                self.delete(name)

    def move(self):
        if not self.guests:
            return
        rng, name = self.rng, self.rng.choice(self.guests)
        host, guest = rng.choice([None, self.host()]), self.ids[name][0]
        live = {"os-migrateLive": {"host": host, "block_migration": "auto"}}
        resize = {"resize": {"flavorRef": rng.choice(FLAVORS)}}
        action = rng.choice([live, live, {"migrate": {"host": host}}, resize])
        known, source = len(self.lab.migrations(guest)), self.lab.host_of(guest)

        def ended(_):
            def is_over():
                records = self.lab.migrations(guest)
                return len(records) > known and records[0]["status"] in {*ENDED, "finished"}

            wait_for(is_over, "the move to end")
            self.at_rest(guest)

        self.wait_for_the_usage()
        if not self.send("POST", "/servers/{}/action", action, name, ended):
            return
        status = self.compare(name, "move")
        if status == "VERIFY_RESIZE":
            verdict = {rng.choice(["confirmResize", "revertResize"]): None}
            self.send("POST", "/servers/{}/action", verdict, name, lambda _: self.lab.wait(guest))
            self.compare(name, "verdict")
        elif self.novas_host != source:
            # Nova's weighers learn of a live migration's arrival up to a minute late.
            self.outcomes["moved live"] += 1
            self.delete(name)

    def delete(self, name):
        self.guests.remove(name)
        guest = self.ids[name][0]
        self.send("DELETE", "/servers/{}", name=name, between=lambda _: self.lab.delete(guest))

    def at_rest(self, guest):
        def settled():
            server = self.lab.server(guest)
            return server["status"] != "BUILD" and not server[TASK] and server

        self.novas_host = wait_for(settled, f"{guest} to settle")[HOST]

    def compare(self, name, occasion):
        clouds = zip((self.lab, self.sandbox), self.ids[name], strict=True)
        nova, sandbox = (
            (each["status"], each[HOST], each["flavor"], each["pinned_availability_zone"])
            for each in (cloud.server(guest) for cloud, guest in clouds)
        )
        assert nova == sandbox, "\n".join(self.log[-30:])
        self.outcomes[f"{occasion} {nova[0]}"] += 1
        return nova[0]

    def wait_for_the_usage(self):
        """The weighers read what the hosts last reported."""

        def usage(cloud):
            nodes = cloud.compute.get("/os-hypervisors/detail", microversion="2.87").json()
            return {n["hypervisor_hostname"]: [n[k] for k in USAGE] for n in nodes["hypervisors"]}

        expected = usage(self.sandbox)
        wait_for(lambda: usage(self.lab) == expected, f"the hosts to report {expected}")


def test_the_sandbox_answers_and_places_as_nova_does(lab):
    both = Both(lab, seed=6)
    with both.sandbox:
        # These two weighers read counts that hosts report late, or that other tests leave behind.
        quiet = {"io_ops_weight_multiplier": "0", "build_failure_weight_multiplier": "0"}
        both.create_aggregate("all")
        both.act_on_aggregate({"set_metadata": {"metadata": quiet}}, "all")
        for host in HOSTS:
            both.act_on_aggregate({"add_host": {"host": host}}, "all")
        # Nova breaks a tie by chance, which would make each run another sequence.
        for number, host in enumerate(HOSTS):
            own = {f"{each}_weight_multiplier": f"4.00{number}" for each in ("ram", "cpu", "disk")}
            both.create_aggregate(host)
            both.act_on_aggregate({"set_metadata": {"metadata": own}}, host)
            both.act_on_aggregate({"add_host": {"host": host}}, host)
        for name in AGGREGATES:
            both.create_aggregate(name)
        for name in FLAVORS:
            both.create_flavor(name)
        for policy in ("anti-affinity", "soft-affinity", "soft-anti-affinity"):
            body = {"server_group": {"name": policy, "policy": policy}}
            both.create("/os-server-groups", "server_group", policy, body)
        for _ in range(12):  # While the hosts are empty, and can still change zone.
            both.add_host()
        mix = {
            both.add_host: 10,
            both.remove_host: 8,
            both.set_metadata: 14,
            both.create_aggregate: 4,
            both.update_aggregate: 3,
            both.delete_aggregate: 3,
            both.create_flavor: 6,
            both.delete_flavor: 2,
            both.set_spec: 6,
            both.unset_spec: 4,
            both.boot: 14,
            both.move: 9,
        }
        while len(both.log) < CALLS:
            both.rng.choices(list(mix), list(mix.values()))[0]()

    print(both.statuses, both.outcomes)
    assert all(both.statuses[status] >= 10 for status in (200, 202, 400, 404, 409))
    assert both.outcomes["single winner"] >= 20
    assert all(both.outcomes[each] for each in ("boot ERROR", "move VERIFY_RESIZE", "moved live"))
