"""The data model is polled until each bus has brought a message. The bus is oslo's own fake."""

import json
from pathlib import Path

from tests.support.lab import wait_for
from trimtab.config.conf_file import read_settings
from trimtab.config.engine_settings import NotificationOptions
from trimtab.service.engine.data_model import keeper
from trimtab.service.engine.data_model.notifications import Listener
from trimtab.service.engine.queries import data_model

SAMPLE = min((Path(__file__).parents[4] / "tools/lab/samples/notifications").glob("aggregate*"))
VERSIONED = json.loads(SAMPLE.read_text())["payload"]


def test_each_line_is_a_bus(tmp_path):
    first, second = "rabbit://u:p@one:5672,u:p@two:5672/", "rabbit://u:p@one:5672/nova_cell1"
    (tmp_path / "c").write_text(f"[notifications]\ntransport_url = {first}\n  {second}\n")
    buses = read_settings(tmp_path / "c").notifications.buses
    assert buses == (first, second) and "u:p" not in repr(buses)


def test_polling_ends_only_when_each_bus_has_brought_a_versioned_message(serve, monkeypatch):
    listeners = []

    def noted(*args):
        listeners.append(Listener(*args))
        return listeners[-1]

    def polls():
        service.tick(1)
        before = len(service.reads)
        service.tick(300)
        return len(service.reads) > before

    monkeypatch.setattr(keeper, "Listener", noted)
    service = serve(notifications=NotificationOptions(transport_url="fake:///0\nfake:///1"))
    service.tick()
    try:
        wait_for(lambda: all(each.has_joined.is_set() for each in listeners), "the listeners")
        first, second = listeners
        assert polls()
        first.info({}, "", "instance.exists", VERSIONED, {})
        second.info({}, "", "compute.instance.update", {"instance_id": "a1"}, {})
        assert polls()
        second.info({}, "", "instance.exists", VERSIONED, {})
        assert not polls()
        service.fake_cloud.set_up("d", False)  # No message tells of this.
        service.tick(300)
        assert [h.name for h in data_model(service.store).hosts if h.state == "down"] == ["d"]
    finally:
        service.engine.keeper.resign()
