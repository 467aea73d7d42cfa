"""A proxy that gives up on a slow page with a 504."""

from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.quick.cloud.canned import Refusal, refusing
from trimtab.errors import CloudError

LISTS = ("/detail", "/os-migrations", "/os-server-groups", "/images", "/ports", "/subnets")


def limit_of(call):
    return int(dict(parse_qsl(urlsplit(call).query)).get("limit", 1000))


def test_every_listing_is_read_whole_in_smaller_pages(canned, read):
    canned.add_groups(20)
    for number in range(20):
        canned.add_server(f"c{number}", "c")
        canned.add_port(f"c{number}", f"s{number}")
        # Nova drops a hidden record from a full page, and then the link to the next page too.
        canned.add_migration(f"c{number}", "failed", hours=1)["hidden"] = number == 3
    whole = read()

    def slow(call):
        if urlsplit(call).path.endswith(LISTS) and limit_of(call) > 7:
            raise Refusal(504, b"<html>Gateway Time-out</html>")

    canned.before = slow
    assert len(whole.migrations) == 19 and read() == whole


def test_a_page_that_is_slow_at_any_size_fails_the_read(canned, read):
    canned.before = refusing("/ports", 504)
    with pytest.raises(CloudError, match="HTTP 504"):
        read()
    limits = [limit_of(call) for call in canned.calls if "/ports" in call]
    assert limits == [1000, 500, 250, 125, 62, 31, 15, 7, 7]


def test_pages_grow_again_after_a_short_outage(canned, read):
    for _ in range(100):
        canned.add_port("a1")
    canned.before = refusing("/ports", 504, times=7)
    read()
    limits = [limit_of(call) for call in canned.calls if "/ports" in call]
    assert limits[7:] == [7] * 10 + [14] * 3
