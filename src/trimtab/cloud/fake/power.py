"""The power of the fake cloud's hosts."""

from collections.abc import Callable

from trimtab.cloud.fake.clock import EventQueue
from trimtab.cloud.fake.state import FakeState
from trimtab.cloud.protocol import PowerState, Refused
from trimtab.model.power import SWITCHED_OFF, WAKE_FAILED, is_disabled_for


class FakePower:
    """A BMC for each host. Like a real one, it obeys whatever runs on the host."""

    def __init__(
        self, state: FakeState, events: EventQueue, set_up: Callable[[str, bool], None]
    ) -> None:
        self._state, self._events, self._set_up = state, events, set_up
        # Seconds: to shut down, then until Nova notices, and to start nova-compute.
        self.shutdown, self.service_down_time, self.boot = 20.0, 60.0, 180.0
        self.unbootable: set[str] = set()
        self.off = {
            name
            for name, host in state.hosts.items()
            if host.state == "down" and is_disabled_for(host, SWITCHED_OFF, WAKE_FAILED)
        }

    def read(self, host: str) -> PowerState:
        self._events.catch_up()
        if host not in self._state.hosts:
            raise Refused(f"{host} has no BMC", 404)
        return "off" if host in self.off else "on"

    def switch(self, host: str, on: bool) -> None:
        if (self.read(host) == "on") == on:
            return
        if on:
            self.off.remove(host)
            self._events.after(self.boot, lambda: self._booted(host))
        else:
            self._events.after(self.shutdown, lambda: self._shut_down(host))

    def _booted(self, host: str) -> None:
        if host not in self.off | self.unbootable:
            self._set_up(host, True)

    def _shut_down(self, host: str) -> None:
        def missed() -> None:
            if host in self.off:
                self._set_up(host, False)

        self.off.add(host)
        self._events.after(self.service_down_time, missed)
