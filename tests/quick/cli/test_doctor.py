"""`trimtab doctor`, on the sandbox."""

import json
import os
from contextlib import ExitStack

import pytest
from msgspec.structs import replace

from tests.support.clouds import Cloud
from tests.support.command import only_cloud, trimtab
from trimtab.config.overlay import configured
from trimtab.config.settings import Settings
from trimtab.doctor.filters import check_filters
from trimtab.doctor.layout import judge_cells
from trimtab.model.snapshot import Usage
from trimtab.sandbox.server import Sandbox


def healthy():
    return Cloud("A", "B", "C").guest("web", "A", 1).guest("db", "B", 1)


@pytest.fixture
def serve(monkeypatch, tmp_path):
    def served(snapshot):
        variables = stack.enter_context(Sandbox(snapshot)).environment
        only_cloud(monkeypatch, variables)
        return variables

    monkeypatch.chdir(tmp_path)
    with ExitStack() as stack:
        yield served


def examined(*flags):
    """The exit status, and by check the findings that are not ok."""
    done, found = trimtab("doctor", "--format", "json", *flags), {}
    for each in done.json()["findings"]:
        assert bool(each["remedy"]) == (each["status"] != "ok")
        if each["remedy"]:
            found.setdefault(each["check"], []).append(f"{each['status']}: {each['text']}")
    return done.status, found


def test_a_healthy_site_has_no_problem(serve):
    serve(healthy().snapshot())
    done = trimtab("doctor")
    words = " ".join(done.out.split())
    assert done.status == 0 and "Found 0 problems" in words, done.out
    assert "fresh CPU samples for 2 of 2 running guests (100%)" in words
    assert "2 of 2 guests may be moved" in words and "microversion 2.104 of Nova" in words


def test_each_fault_of_a_site_is_found(serve):
    cloud = healthy().host("D", disk_gb=50_000).host("E", disk_gb=50_000)
    cloud.guest("one", "A", 1, locked=True).guest("two", "A", 1, locked=True).guest("mute", "C")
    snapshot = cloud.snapshot()
    guests = [replace(g, usage=Usage()) if g.id == "mute" else g for g in snapshot.instances]
    serve(replace(snapshot, instances=guests))
    status, found = examined()
    assert status == 1
    assert "4 of 5 running guests (80%). Samples are missing for mute" in found["metrics"][0]
    assert "it is locked. The same rule (locked) holds 1 other guest" in found["guests"][0]
    assert found["storage"][0].startswith("problem: The hosts seem to use several disk stores")


def test_it_checks_the_services_own_login_and_metrics(serve, tmp_path):
    login = {name[3:].lower(): text for name, text in serve(healthy().snapshot()).items()}
    config, before = tmp_path / "trimtab.conf", dict(os.environ)

    def with_options(password, extra=""):
        lines = (f"{name} = {text}\n" for name, text in {**login, "password": password}.items())
        config.write_text(f"[service_credentials]\n{''.join(lines)}{extra}")
        return examined("--config", config)

    status, found = with_options("wrong")
    assert (status, list(found)) == (1, ["login"]) and dict(os.environ) == before
    assert "other checks did not run" in trimtab("doctor", "--config", config).out
    status, found = with_options(login["password"], "[metrics]\nsource = aetos\n")
    assert status == 1 and "catalogue has no 'metric-storage'" in found["metrics"][0]


@pytest.mark.parametrize(
    ("nova_conf", "statuses", "said"),
    [
        (None, ["problem"], "guessed"),
        ("[DEFAULT]\ndebug = true", ["warning"], "no enabled_filters in"),
        (
            "[filter_scheduler]\nenabled_filters = ComputeFilter",
            ["ok"],
            "nova.conf: ComputeFilter.",
        ),
        ("[filter_scheduler]\nenabled_filters = OwnFilter", ["ok", "problem"], "OwnFilter"),
    ],
)
def test_it_says_where_the_filters_came_from(tmp_path, nova_conf, statuses, said):
    (path := tmp_path / "nova.conf").write_text(nova_conf or "")
    settings = Settings(nova_conf=path if nova_conf else None)
    found = list(check_filters(configured(healthy().snapshot(), settings, fresh=True), settings))
    assert [each.status for each in found] == statuses and said in found[-1].text


@pytest.mark.parametrize(
    ("cells", "apart", "status"),
    [
        ({}, [], "ok"),
        ({}, [["A", "C"]], "problem"),
        ({"east": ("A", "C"), "west": ("B",)}, [["A", "C"]], "problem"),
        ({"east": ("A",)}, [["A", "C"]], "warning"),
        ({"east": ("A", "B"), "west": ("C",)}, [["A", "C"], ["B", "gone"]], "ok"),
    ],
)
def test_hosts_with_one_id_must_be_listed_in_different_cells(cells, apart, status):
    snapshot = configured(healthy().snapshot(), Settings(cells=cells), fresh=False)
    assert judge_cells(snapshot, apart).status == status


def test_terms_that_match_no_guest_are_named(serve, tmp_path):
    serve(healthy().guest("shop", "C", 1, metadata={"tier": "gold"}).snapshot())
    sections = {"a": "metadata = tier=gold", "b": "metadata = tier=glod", "c": "projects = bank"}
    text = "".join(f"[terms:{name}]\n{line}\nmax_at_once = 1\n" for name, line in sections.items())
    (tmp_path / "t.conf").write_text(text)
    project, metadata = examined("--config", "t.conf")[1]["terms"]
    assert "projects that have no guest: bank in c" in project
    assert metadata == "warning: [terms:b] applies to no guest: none has the metadata tier=glod."
    assert "[terms:b] applies to no guest" in trimtab("check", "--config", "t.conf").out


def test_the_services_cloud_is_found_where_the_variables_say(serve, tmp_path, monkeypatch):
    auth = {name[3:].lower(): text for name, text in serve(healthy().snapshot()).items()}
    secret = {"auth": {"password": auth.pop("password")}}
    cloud = {"region_name": auth.pop("region_name"), "auth": auth}
    for kind, entry in (("CONFIG", cloud), ("SECURE", secret)):
        (path := tmp_path / f"{kind}.yaml").write_text(json.dumps({"clouds": {"own": entry}}))
        monkeypatch.setenv(f"OS_CLIENT_{kind}_FILE", str(path))
    monkeypatch.setenv("OS_REGION_NAME", "of-another-login")
    (config := tmp_path / "trimtab.conf").write_text("[service_credentials]\ncloud = own\n")
    assert "login" not in examined("--config", config)[1]
    monkeypatch.delenv("OS_CLIENT_SECURE_FILE")
    assert "ignores OS_PASSWORD" in trimtab("doctor", "--config", config).err
    config.write_text(f"{config.read_text()}password = {secret['auth']['password']}\n")
    assert "login" not in examined("--config", config)[1]
