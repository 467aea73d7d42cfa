"""The death of a host is rehearsed in the sandbox, through Nova's API."""

import io
import sys

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.lab import HOST
from trimtab.applier import journal_file
from trimtab.cli import apply_run


def cloud():
    return Cloud("A", "B", "dead").guest("web", "dead").guest("off", "dead", state="stopped")


def test_a_host_is_forced_down_evacuated_and_brought_back(serve, monkeypatch, tmp_path):
    sandbox, plan = serve(cloud().snapshot()), tmp_path / "plan.json"
    monkeypatch.setattr(apply_run, "SystemClock", lambda: sandbox.clock)
    monkeypatch.setattr(journal_file, "LOCK_DIR", tmp_path)

    def apply(answer):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(answer)))
        return trimtab("apply", plan)

    def holders():
        return len(sandbox.placement.get("/allocations/web").json()["allocations"])

    assert trimtab("evacuate", "dead").status == 2
    sandbox.set_service("dead", forced_down=True)
    assert trimtab("evacuate", "dead", "-o", plan).status == 0
    declined = apply(b"no\n")
    assert (declined.status, sandbox.migrations()) == (1, [])
    assert "Data will be lost" in declined.out
    done = apply(b"yes\n")
    assert done.status == 0, done.out
    servers = {each["id"]: (each[HOST] != "dead", each["status"]) for each in sandbox.servers()}
    assert (servers, holders()) == ({"web": (True, "ACTIVE"), "off": (True, "SHUTOFF")}, 2)
    sandbox.set_service("dead", forced_down=False)
    assert (holders(), sandbox.migrations("web")[0]["status"]) == (1, "completed")


def test_a_clients_own_evacuation_goes_as_in_nova(serve):
    sandbox = serve(cloud().guest("old", "dead").guest("huge", "dead", gib=65).snapshot())
    assert sandbox.do("web", "evacuate", {}) == 400
    sandbox.set_service("dead", forced_down=True)
    assert sandbox.do("web", "evacuate", {"host": "nowhere"}) == 404
    assert sandbox.do("web", "evacuate", {"host": "A", "force": True}) == 400
    for name, version in (("web", "2.95"), ("old", "2.94"), ("huge", "2.94")):
        assert sandbox.do(name, "evacuate", {}, version) == 200
    found = [sandbox.server(name) for name in ("web", "old", "huge")]
    ends = [(each[HOST] != "dead", each["status"]) for each in found]
    assert ends == [(True, "SHUTOFF"), (True, "ACTIVE"), (False, "ERROR")]
