"""A failed read never becomes a smaller cloud."""

import re

import pytest

from tests.quick.cloud.canned import HOST, refusing
from trimtab.errors import CloudError, InputError

CALLS = [
    ("Nova", "os-services"),
    ("Nova", "os-hypervisors/detail"),
    ("Nova", "os-hypervisors/detail.*marker"),
    ("Nova", "os-aggregates"),
    ("Nova", "flavors/detail"),
    ("Nova", "os-server-groups"),
    ("Nova", "os-server-groups.*offset=1"),
    ("Nova", "os-migrations.*running"),
    ("Nova", "servers/detail.*marker"),
    ("Nova", "servers/detail.*changes-since"),
    ("Placement", "resource_providers"),
    ("Placement", "rp-b/inventories"),
    ("Placement", "rp-b/traits"),
    ("Placement", "rp-b/allocations"),
    ("Glance", "images"),
    ("Cinder", "volumes"),
]


@pytest.fixture(autouse=True)
def _pages(canned):
    canned.page_size = 2
    canned.add_groups(3)
    canned.add_server("v1", "c", ["root"], image="")


@pytest.mark.parametrize(("service", "call"), CALLS)
def test_a_failed_call_is_named(canned, read, service, call):
    canned.before = refusing(call, 500)
    with pytest.raises(CloudError, match=f"^{service}: GET .*{call}.* HTTP 500: it broke$"):
        read()
    canned.before = refusing(call, 200, {"something": "else"})
    with pytest.raises(CloudError, match=f"^{service}: GET .*{call.split('.')[0]}.*has no"):
        read()


@pytest.mark.parametrize(
    ("call", "body"),
    [
        ("servers/detail", b"<html>Log in</html>"),
        ("servers/detail", b'{"servers": [{"id"'),
        ("servers/detail", {"servers": [None]}),
        (
            "servers/detail",
            {"servers": [], "servers_links": [{"rel": "next", "href": "/?marker=a"}]},
        ),
        ("servers/detail", {"servers": [], "servers_links": ["next"]}),
        ("os-server-groups", {"server_groups": [{"id": "g", "policy": "new-kind"}]}),
        ("rp-a/inventories", {"inventories": {"VCPU": {"total": "many"}}}),
    ],
)
def test_an_odd_reply_is_named(canned, read, call, body):
    canned.before = refusing(call, 200, body)
    with pytest.raises(CloudError, match=f"GET .*{call}: "):
        read()


@pytest.mark.parametrize("status", [401, 429, 503])
def test_a_passing_failure_is_tried_again(canned, read, status):
    whole = read()
    canned.before = refusing("servers/detail.*marker", status, times=1)
    assert read() == whole


def test_a_failure_stops_the_calls_that_have_not_started(canned, read):
    for number in range(100):
        canned.add_host(f"h{number}")
    canned.before = refusing("inventories", 403)
    with pytest.raises(CloudError, match="administrator"):
        read(parallel=1)
    assert not any("servers/detail" in call for call in canned.calls)


@pytest.mark.parametrize("when", ["os-services", "os-server-groups"])
def test_a_cell_that_is_down_before_the_read_or_goes_down_in_it(canned, read, when):
    partial = {"binary": "nova-compute", "host": "b", "status": "UNKNOWN"}
    canned.before = lambda call: when in call and canned.services.update(b=partial)
    with pytest.raises(CloudError, match="os-services: the cell of b is down"):
        read()


@pytest.mark.parametrize(
    ("down", "back"), [("servers/detail", "os-server-groups"), ("os-migrations", "images")]
)
def test_a_cell_that_is_down_for_a_part_of_the_read(canned, read, down, back):
    whole, partial = canned.services["b"], {"host": "b", "status": "UNKNOWN"}

    def before(call):
        if down in call or back in call:
            canned.services["b"] = partial if down in call else whole

    canned.before = before
    with pytest.raises(CloudError, match="the cell of b is down"):
        read()


def test_a_server_that_marks_a_page_is_archived(canned, read):
    canned.add_server("a3", "a")
    canned.before = lambda call: "marker=a2" in call and canned.purge("a2")
    assert [guest.id for guest in read().instances if guest.id != "a2"] == ["a1", "a3", "b1", "v1"]


def test_a_hypervisor_that_marks_a_page_is_deleted(canned, read):
    canned.add_host("bb")
    canned.nodes.insert(1, canned.nodes.pop())
    canned.before = lambda call: "marker=rp-bb" in call and canned.nodes.pop(1)
    canned.add_host("d")
    # It stays, as does any host that is deleted after it was listed.
    assert [host.name for host in read().hosts] == ["a", "b", "bb", "c", "d"]


def test_a_marker_that_is_always_refused(canned, read):
    canned.before = refusing("servers/detail.*marker", 400)
    with pytest.raises(CloudError, match=r"servers/detail.*HTTP 400"):
        read()


def test_a_hidden_migration_does_not_end_the_pages(canned, read):
    canned.page_size = 60
    records = [canned.add_migration("a1", "completed", hours=2) for _ in range(60)]
    records[5]["hidden"] = True
    canned.add_migration("b1", "completed", hours=3)
    assert [guest.id for guest in read().instances if guest.last_moved_at] == ["a1", "b1"]


def test_a_partial_server_record(canned, read):
    canned.before = refusing("servers/detail", 200, {"servers": [{"id": "x", "status": "UNKNOWN"}]})
    with pytest.raises(CloudError, match="servers/detail: the cell of server x is down"):
        read()


def test_a_listing_that_skipped_a_cell_in_silence_is_made_again(canned, read):
    whole = read()
    canned.before = refusing("servers/detail.*host=a", 200, {"servers": []}, times=1)
    assert read() == whole


def test_a_policy_that_hides_extra_specs(canned, read):
    del canned.servers["a1"]["flavor"]["extra_specs"]
    with pytest.raises(CloudError, match=r"servers/detail: the reply lacks 'extra_specs'.*policy"):
        read()


def test_a_policy_that_ignores_the_host_filter(canned, read):
    canned.before = refusing("servers/detail.*host=b", 200, {"servers": [canned.servers["a1"]]})
    with pytest.raises(CloudError, match="`host` filter was ignored"):
        read()


def test_a_policy_that_hides_hosts(canned, read):
    server = {key: value for key, value in canned.servers["a1"].items() if key != HOST}
    canned.before = refusing("servers/detail", 200, {"servers": [server]})
    with pytest.raises(CloudError, match=f"lacks '{HOST}'"):
        read()


def test_a_group_deleted_between_pages_hides_no_other(canned, read):
    def before(call):
        if "offset=1" in call and len(canned.groups) == 3:
            del canned.groups[0]

    canned.before = before
    assert [group.id for group in read().server_groups] == ["g1", "g2"]


def test_groups_that_never_hold_still(canned, read):
    canned.before = lambda call: (
        re.search("offset=1", call) and canned.groups.append(canned.groups.pop(0))
    )
    with pytest.raises(CloudError, match="os-server-groups: the list kept changing"):
        read()


def test_a_nova_that_is_too_old(canned, read):
    canned.newest = "2.72"
    with pytest.raises(CloudError, match=r"microversion 2\.72 is too old; trimtab needs 2\.79"):
        read()


def test_no_calls_at_once(read):
    with pytest.raises(InputError, match="parallel: must be at least 1"):
        read(parallel=0)
