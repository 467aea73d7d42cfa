"""What the comparison with real Nova, in the lab's tests, does not reach."""

import pytest

from tests.support.clouds import USUAL_FILTERS, Cloud
from tests.support.lab import HOST

LIVE = "os-migrateLive"


def anywhere(host=None, **more):
    return {"host": host, "block_migration": "auto", **more}


@pytest.fixture
def nova(serve):
    """Of the pool, `a` holds `x`. The weighers would prefer `big`, which is outside it."""
    cloud = Cloud("a", "b").host("big", 64, 256, capabilities={"hypervisor_hostname": "big.lan"})
    cloud.aggregate("pool", "a", "b", cpu="e7")
    cloud.guest("x", "a", cores=1, vcpus=2, specs={"aggregate_instance_extra_specs:cpu": "e7"})
    sandbox = serve(cloud.snapshot())
    sandbox.flavor("m1.tiny")
    return sandbox


def usage(nova, host):
    return nova.placement.get(f"{nova.provider(host)}/usages").json()["usages"]["VCPU"]


@pytest.mark.parametrize(
    ("options", "host"),
    [
        ({}, "b"),
        ({"host": "a"}, "a"),
        ({"host": "big"}, None),
        ({"hypervisor_hostname": "big.lan"}, None),
        ({"zone": "nova:big"}, "big"),
        ({"zone": "nova::big.lan"}, "big"),
        ({"zone": "nova:a:big.lan"}, None),
        ({"hints": {"force_hosts": "big"}}, "big"),
        ({"hints": {"force_hosts": "a,b"}}, "b"),
        ({"hints": {"force_nodes": "big.lan"}}, "big"),
        ({"hints": {"ignore_hosts": "b"}}, "a"),
        ({"hints": {"ignore_hosts": ["a", "b"]}}, None),
        ({"hints": {"same_host": "x"}}, "a"),
    ],
)
def test_only_a_forced_boot_skips_the_filters(nova, options, host):
    server = nova.server(nova.boot("new", flavor="flavor-x", **options))
    assert (server[HOST], server["status"]) == (host, "ACTIVE" if host else "ERROR")


def test_a_forced_boot_does_not_skip_placement(nova):
    assert nova.host_of(nova.boot("new", flavor=nova.flavor("wide", 17), zone="nova:a")) is None


def test_a_forced_boot_does_not_break_a_hard_group(nova):
    group = nova.group("anti-affinity")
    guests = [nova.boot(name, zone="nova:a", group=group) for name in ("one", "two")]
    assert list(map(nova.host_of, guests)) == ["a", None]


def test_the_fault_says_how_many_hosts_each_filter_left(serve):
    cloud = Cloud("a", "b", filters=["ComputeFilter", "AggregateInstanceExtraSpecsFilter"])
    nova = serve(cloud.host("c", gib=1).snapshot())
    server = nova.boot("new", flavor=nova.flavor("e5", ram_mb=2048, extra_specs={"cpu": "e5"}))
    assert nova.server(server)["fault"]["message"] == (
        "No valid host was found. The cloud has 3 hosts. The rule max_unit leaves 2 hosts. "
        "It refuses c: it needs 2,048 MEMORY_MB, and one guest may have 1,024. "
        "The rule AggregateInstanceExtraSpecsFilter leaves 0 hosts. "
        "It refuses a: its flavor asks for cpu=e5, and the host has no cpu."
    )
    assert nova.do(server, "os-stop") == 409
    nova.delete(server)
    assert nova.servers() == []


def test_servers_of_one_request_all_get_a_host_or_none_does(nova):
    nova.boot("web", group=nova.group("anti-affinity"), min_count=3)
    nova.boot("db", group=nova.group("anti-affinity"), min_count=4)
    assert {each["name"]: each[HOST] for each in nova.servers()} == {
        "x": "a",
        "web-1": "big",
        "web-2": "b",
        "web-3": "a",
        **{f"db-{number}": None for number in range(1, 5)},
    }


@pytest.mark.parametrize(
    ("filters", "ratio", "fit"),
    [([], "0.5", 4), (["AggregateRamFilter"], "0.5", 2), (["AggregateRamFilter"], "2", 4)],
)
def test_an_aggregates_ram_ratio_can_only_tighten(serve, filters, ratio, fit):
    cloud = Cloud("a", filters=[*USUAL_FILTERS, *filters])
    nova = serve(cloud.aggregate("p", "a", ram_allocation_ratio=ratio).snapshot())
    flavor = nova.flavor("quarter", ram_mb=16 * 1024)
    hosts = [nova.host_of(nova.boot("new", flavor=flavor)) for _ in range(5)]
    assert hosts == ["a"] * fit + [None] * (5 - fit)


@pytest.mark.parametrize(
    ("version", "body", "status", "host"),
    [
        ("2.104", anywhere(), 202, "b"),
        ("2.104", anywhere("big"), 202, "a"),
        ("2.30", anywhere("big"), 400, "a"),
        ("2.29", anywhere("big"), 202, "big"),
        ("2.67", anywhere("big", force=True), 202, "big"),
        ("2.68", anywhere("big", force=True), 400, "a"),
        ("2.104", anywhere("a"), 202, "a"),
    ],
)
def test_live_migration_by_microversion(nova, version, body, status, host):
    assert (nova.do("x", LIVE, body, version), nova.host_of("x")) == (status, host)
    assert usage(nova, "a") == (2 if host == "a" else 0)


def test_a_refused_move_says_why_in_its_action(nova):
    nova.do("x", "migrate", {"host": "big"})
    (action,) = nova.compute.get("/servers/x/os-instance-actions").json()["instanceActions"]
    shown = nova.compute.get(f"/servers/x/os-instance-actions/{action['request_id']}").json()
    details = shown["instanceAction"]["events"][0]["details"]
    assert "The request leaves 1 host. " in details and "0 hosts. It refuses big: " in details


@pytest.mark.parametrize(
    ("verdict", "host", "vcpus", "percent"),
    [("confirmResize", "big", 8, 12.5), ("revertResize", "a", 2, 50)],
)
def test_a_resize_holds_both_hosts_and_keeps_the_work(nova, verdict, host, vcpus, percent):
    assert nova.do("x", "resize", {"flavorRef": nova.flavor("wide", 8, 4096, 10)}) == 202
    assert (usage(nova, "a"), usage(nova, "big.lan")) == (2, 8)
    assert nova.migrations("x")[0]["migration_type"] == "resize"
    nova.do("x", verdict)
    server = nova.server("x")
    assert (server["status"], server[HOST], server["flavor"]["vcpus"]) == ("ACTIVE", host, vcpus)
    assert usage(nova, "a") + usage(nova, "big.lan") == vcpus
    assert nova.sandbox.world.guest("x").usage.cpu_percent == percent


def test_a_resize_needs_another_flavor_and_no_smaller_disk(nova):
    for flavor in ("flavor-x", "m1.tiny", "unknown"):
        assert nova.do("x", "resize", {"flavorRef": flavor}) == 400


def test_deleting_a_guest_in_flight_frees_both_hosts(nova):
    nova.do("x", "migrate")
    nova.delete("x")
    assert (usage(nova, "a"), usage(nova, "b")) == (0, 0)


def test_a_guest_keeps_the_flavor_that_it_was_booted_with(nova):
    nova.compute.delete("/flavors/flavor-x/os-extra_specs/aggregate_instance_extra_specs:cpu")
    assert nova.host_of(nova.boot("new", flavor="flavor-x")) == "big"
    nova.do("x", LIVE, anywhere())
    assert nova.host_of("x") == "b"


def test_stop_start_and_a_disabled_host(nova):
    assert [nova.do("x", verb) for verb in ("os-start", "os-stop", "os-stop")] == [409, 202, 409]
    assert (nova.do("x", LIVE, anywhere()), nova.do("x", "os-start")) == (409, 202)
    nova.set_service("big", status="disabled", disabled_reason="fan")
    assert nova.host_of(nova.boot("new")) == "b"
    nova.set_service("big", status="enabled")
    assert nova.host_of(nova.boot("new")) == "big"


def test_listings_are_filtered_and_paged(nova):
    nova.boot("web", "b", min_count=3)

    def names(query):
        return [each["name"] for each in nova.compute.get(f"/servers?{query}").json()["servers"]]

    assert sorted(names("host=b")) == ["web-1", "web-2", "web-3"]
    assert (names("name=^web-2$"), names("name=eb.3"), names("name=[")) == (
        ["web-2"],
        ["web-3"],
        [],
    )
    link = nova.compute.get("/servers?limit=2").json()["servers_links"][0]["href"]
    assert names(link.partition("?")[2]) == ["web-1", "x"]
    assert nova.call("GET", "/servers?tags=a").status_code == 400
