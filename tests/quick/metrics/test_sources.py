"""Choosing a source, and stores that fail. tests/lab/test_metrics.py has the real ones."""

import json
import re
import time
from dataclasses import replace
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
import requests
from keystoneauth1.session import Session
from keystoneauth1.token_endpoint import Token
from msgspec import structs

from tests.support.loads import cloud_of, means
from trimtab.config.conf_file import read_settings
from trimtab.config.options import Secret
from trimtab.config.settings import MetricsOptions, PrometheusOptions, Settings
from trimtab.errors import InputError, MetricsError
from trimtab.metrics.readings import Guest, Request
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage
from trimtab.model.snapshot import HostUsage, Reserved

URL = "http://127.0.0.1/store"
CLOUD = cloud_of({"a": 2})
NOW = 1_800_000_000  # On the grid of five minutes.


@pytest.fixture(autouse=True)
def wire(monkeypatch):
    """No socket is opened: each request takes the next of `replies`, and the last one stays."""
    wire = SimpleNamespace(replies=[], requests=[], waits=[])

    def send(_adapter, request, **_):
        wire.requests.append(request)
        answer = wire.replies.pop(0) if len(wire.replies) > 1 else wire.replies[0]
        if isinstance(answer, Exception):
            raise answer
        reply = requests.Response()
        reply.status_code, reply._content = answer[0], json.dumps(answer[1]).encode()
        reply.url, reply.request = request.url, request
        reply.headers["Location"] = f"{URL}/login"
        reply.headers.update(*answer[2:])
        return reply

    monkeypatch.setattr(requests.adapters.HTTPAdapter, "send", send)
    monkeypatch.setattr(time, "time", lambda: NOW + 20)
    monkeypatch.setattr(time, "sleep", wire.waits.append)
    return wire


def cloud_with(*service_types):
    adapter = SimpleNamespace(session=Session(Token(URL, "token")), endpoint_override=URL)
    return SimpleNamespace(adapter=lambda kind: adapter if kind in service_types else None)


def settings(source=None, file=None, **prometheus):
    metrics = MetricsOptions(source=source, file=file)
    return Settings(metrics=metrics, prometheus=PrometheusOptions(**prometheus))


def read(source, cloud=CLOUD):
    return with_usage(cloud, replace(source, store=replace(source.store, retry_waits=(0, 0))))


def matrix(*values, **extra):
    result = [{"metric": {"resource": "A"}, "values": values}] if values else []
    return 200, {"status": "success", "data": {"result": result}, **extra}


def test_the_order_of_choice(tmp_path):
    both, file = cloud_with("metric", "metric-storage"), tmp_path / "a.csv"
    assert open_source(settings("aetos"), csv=file, connection=both).name == str(file)
    assert open_source(settings("aetos", url=URL), connection=both).name == "Aetos"
    assert open_source(settings(url=URL), connection=both).name == "Prometheus"
    assert open_source(settings(file=file), connection=both).name == str(file)
    assert open_source(settings(), connection=both).name == "Gnocchi"
    assert open_source(settings(), connection=cloud_with("metric-storage")).name == "Aetos"
    assert open_source(settings(), connection=cloud_with()) is None
    assert open_source(settings()) is None


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (settings("gnochi"), "Did you mean 'gnocchi'"),
        (settings("gnocchi"), "needs a cloud"),
        (settings("csv"), r"set \[metrics\] file"),
        (settings("prometheus"), r"set \[prometheus\] url"),
        (settings(file="a.csv", url=URL), "both set"),
    ],
)
def test_settings_that_cannot_be_used(given, message):
    with pytest.raises(InputError, match=message):
        open_source(given)


def test_a_configured_service_is_not_swapped_for_another():
    with pytest.raises(MetricsError, match="no 'metric-storage' service"):
        open_source(settings("aetos"), connection=cloud_with("metric"))


def test_the_plug_in_of_the_docs(tmp_path, monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs/metrics.md").read_text()
    (tmp_path / "flat_metrics.py").write_text(page.split("```python\n")[1].split("```")[0])
    (info := tmp_path / "flat-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: flat\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[trimtab.metrics]\nflat = flat_metrics:Flat\n")
    monkeypatch.syspath_prepend(tmp_path)
    given = Settings(metrics=MetricsOptions(source="flat"), metrics_plugin={"percent": "12"})
    assert means(with_usage(CLOUD, open_source(given))) == [(12, None)]
    with pytest.raises(MetricsError, match="'flat' cannot start: KeyError"):
        open_source(settings("flat"))


def test_aetos_gets_the_token_and_only_what_it_passes_on(wire):
    now = NOW
    counts = matrix([now - 300, "1e9"], [now, "301e9"], warnings=["a shard\x1b is down"])
    wire.replies = [(503, ""), counts, matrix([now, "900"])]
    result = read(open_source(settings(), connection=cloud_with("metric-storage")))
    assert means(result) == [(50, 900)]
    assert result.warnings == ["Metrics: Aetos warns: a shard is down"]
    for request in wire.requests:
        parts = urlsplit(request.url)
        assert (request.method, parts.path) == ("GET", "/store/api/v1/query")
        assert list(parse_qs(parts.query)) == ["query"]
        assert request.headers["X-Auth-Token"] == "token"


def test_prometheus_gets_its_password_and_never_the_clouds_token(wire):
    wire.replies = [matrix([NOW, "NaN"]), matrix([NOW, "5"])]
    given = settings(url=URL, username="me", password="pw", cpu_query="load")
    result = read(open_source(given, connection=cloud_with("metric")))
    assert means(result) == [(None, 5)]
    assert "impossible CPU" in result.warnings[0]
    for request in wire.requests:
        assert request.headers["Authorization"] == "Basic bWU6cHc="
        assert "X-Auth-Token" not in request.headers


@pytest.mark.parametrize(
    ("reply", "message", "tries"),
    [
        ((500, {"error": "out of\nmemory"}), "HTTP 500: out of memory", 3),
        ((200, {"status": "error", "error": "x"}), "the reply is not Prometheus's", 1),
        ((401, ""), "check the credentials", 1),
        ((302, ""), "redirects to .*/login", 1),
        ((200, "<html>"), "the reply is not Prometheus's", 1),
        (requests.ConnectionError("[Errno 111] Connection refused"), "Connection refused", 3),
        (requests.ReadTimeout(), r"\[metrics\] timeout", 1),
        (requests.exceptions.SSLError("[SSL: X] verify failed (_ssl.c)"), "ca_file", 1),
    ],
)
def test_a_failed_call_is_named(wire, reply, message, tries):
    wire.replies = [reply]
    with pytest.raises(MetricsError, match=f"Prometheus: GET {URL}/api/v1/query.*{message}"):
        read(open_source(settings(url=URL)))
    assert len(wire.requests) == tries


@pytest.mark.parametrize(
    ("stated", "wait"),
    [("7", 7), ("9999", 60), ("Fri, 15 Jan 2027 08:00:09 GMT", 9), ("soon", 0), ("-1", 0)],
)
def test_a_busy_store_is_given_the_time_that_it_asks_for(wire, stated, wait):
    headers = {"Retry-After": stated, "Date": "Fri, 15 Jan 2027 08:00:00 GMT"}
    wire.replies = [(429, "", headers), matrix(), matrix([NOW, "5"])]
    assert means(read(open_source(settings(url=URL)))) == [(None, 5)]
    assert wire.waits == [wait]


def test_a_query_that_times_out_is_halved_and_not_repeated(wire):
    wire.replies = [(503, {"error": "query timed out in expression evaluation"})]
    request = Request([Guest("a", None, 1, 1)], NOW, 3900, 300)
    with pytest.raises(MetricsError, match="HTTP 503: query timed out"):
        open_source(settings(url=URL)).read(request)
    asked = [parse_qs(urlsplit(each.url).query)["query"][0] for each in wire.requests]
    assert [query.rpartition("[")[2] for query in asked] == [
        f"{steps * 300}s]" for steps in (16, 8, 4, 2, 1)
    ]


@pytest.mark.parametrize(
    ("kind", "reply"),
    [
        ("metric-storage", matrix([NOW, "many"])),
        ("metric", (200, {"measures": {"a": {"cpu": {"mean": [["noon", 300, 1]]}}}})),
    ],
)
def test_points_that_cannot_be_read(wire, kind, reply):
    wire.replies = [reply]
    with pytest.raises(MetricsError, match="the reply is not"):
        read(open_source(settings(), connection=cloud_with(kind)))


def test_one_failed_batch_fails_the_read(wire):
    wire.replies = [(200, {"measures": {}}), (404, {"description": "No such page"})]
    cloud = cloud_of(dict.fromkeys(map(str, range(501)), 1))
    with pytest.raises(MetricsError, match=r"POST .*/v1/aggregates.*404: No such page"):
        read(open_source(settings(), connection=cloud_with("metric")), cloud)


def test_gnocchis_interval_under_way_is_left_out(wire):
    starts = [time.strftime("%FT%T+00:00", time.gmtime(time.time() - age)) for age in (310, 10)]
    points = [[starts[0], 300.0, 1000], [starts[1], 300.0, 7]]
    wire.replies = [(200, {"measures": {"a": {"memory.usage": {"mean": points}}}})]
    assert means(read(open_source(settings(), connection=cloud_with("metric")))) == [(None, 1000)]


@pytest.mark.parametrize("kind", ["prometheus", "aetos", "gnocchi", "csv"])
def test_a_plan_by_two_metrics_needs_samples_of_both(wire, tmp_path, kind):
    stamps = [time.strftime("%FT%T+00:00", time.gmtime(NOW - age)) for age in (600, 300)]
    counts = [[stamps[0], 300, 1e9], [stamps[1], 300, 301e9]]
    wire.replies = [matrix([NOW - 300, "1e9"], [NOW, "301e9"]), matrix()]
    if kind == "gnocchi":
        wire.replies = [(200, {"measures": {"a": {"cpu": {"mean": counts}}}})]
    (file := tmp_path / "load.csv").write_text(f"timestamp,instance,cpu_percent\n{NOW},a,50\n")
    source = open_source(
        settings(kind, file, url=URL), connection=cloud_with("metric", "metric-storage")
    )
    with pytest.raises(MetricsError, match="has no RAM sample for any guest"):
        with_usage(CLOUD, source, needs=("cpu", "ram"))


def test_gnocchi_is_asked_again_when_its_validator_refuses_a_sound_request(wire):
    fault = {"cause": "Invalid input", "reason": "extra keys not allowed @ data['resource_type']"}
    wire.replies = [(400, {"description": fault}), (200, {"measures": {}})]
    source = open_source(settings("gnocchi"), connection=cloud_with("metric"))
    source.read(Request([Guest("A", None, 2, 4096)], NOW, 300, 300))
    assert wire.requests[0].body == wire.requests[1].body
    assert len(wire.waits) == 1


def test_thanos_and_mimir_get_their_headers_and_are_asked_for_whole_replies(wire):
    wire.replies = [matrix(), matrix([NOW, "5"])]
    headers = Secret("X-Scope-OrgID: north|south\n  X-Key:k3y")
    source = open_source(given := settings(url=URL, token=Secret("t0ken"), headers=headers))
    assert not re.search("t0ken|k3y", repr((given, source, read(source))))
    for request in wire.requests:
        sent = [request.headers[name] for name in ("Authorization", "X-Scope-OrgID", "X-Key")]
        assert sent == ["Bearer t0ken", "north|south", "k3y"]
        assert parse_qs(urlsplit(request.url).query)["partial_response"] == ["false"]


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        ((400, {"error": "the token t0ken has expired"}), r"the token \*\*\* has expired"),
        ((401, "no org id"), "needs a tenant; set .* X-Scope-OrgID"),
    ],
)
def test_a_refusal_names_the_cause_and_no_secret(wire, reply, message):
    wire.replies = [reply]
    with pytest.raises(MetricsError, match=message):
        read(open_source(settings(url=URL, token="t0ken")))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("headers = s3cret", "line 1 of headers must look like"),
        ("headers = A: s3cret\n  a: s3cret", "headers has a twice"),
        ("headers = A: s3cr\u00e9t", "line 1 of headers"),
        ("token = s3cret\n  more", "token must be one word"),
        ("token = s3cret\nusername = me\npassword = s3cret", "only one of"),
        ("selector = site=north", "selector must look like"),
        ("key_file = trimtab.conf", "key_file needs cert_file"),
        ("cert_file = absent.pem", "cert_file: there is no"),
        ("cert_file = trimtab.conf", "must be a PEM certificate"),
    ],
)
def test_options_for_access_that_cannot_be_used(tmp_path, lines, message):
    (path := tmp_path / "trimtab.conf").write_text(f"[prometheus]\nurl = {URL}\n{lines}\n")
    with pytest.raises(InputError, match=message) as raised:
        open_source(read_settings(path))
    assert "s3cr" not in str(raised.value)


def test_gnocchi_warns_of_a_guests_own_view_and_counts_the_reserve(wire):
    points = [[time.strftime("%FT%T+00:00", time.gmtime(NOW - 300)), 300, 1000]]
    wire.replies = [(200, {"measures": {"a": {"memory.usage": {"mean": points}}}})]
    host = structs.replace(CLOUD.hosts[0], reserved=Reserved(vcpus=8, memory_mb=512))
    source = open_source(settings(), connection=cloud_with("metric"))
    result = read(source, structs.replace(CLOUD, hosts=[host]))
    assert "memory.resident is missing for 1 guest, so memory.usage" in result.warnings[0]
    assert result.hosts[0].usage == HostUsage(overhead_cpus=8, overhead_ram_mb=512)
