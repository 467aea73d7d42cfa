"""sushy-tools' Redfish emulator on loopback, with a machine for each of `HOSTS`."""

import json
import threading
import uuid
from contextlib import contextmanager
from types import SimpleNamespace
from unittest import mock

import bcrypt
from sushy_tools.emulator import main as emulator
from sushy_tools.emulator.resources.systems import fakedriver
from werkzeug import Request, Response
from werkzeug.serving import make_server, make_ssl_devcert

USER, PASSWORD = "bmc-operator-7731", "pa55 #word=$ecret"
HOSTS = ("a", "b", "f", "g", "x", "y", "z", "compute-6")


def system_id(host):
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, host))


def system_path(host):
    return f"/redfish/v1/Systems/{system_id(host)}"


class Bmcs:
    """Each change of a machine's power is passed to `switch(host, on)`.

    `resets` has each request to change the power. `facts` adds fields to a machine's record.
    With `fault`, every reply has that status and repeats the credentials.
    """

    url = ca_file = None

    def use(self, switch, off=()):
        self._switch, self.resets, self.facts, self.fault = switch, [], {}, None
        self.logins = 0
        for host in HOSTS:
            emulator.app.systems.set_power_state(
                system_id(host), "ForceOff" if host in off else "On"
            )
            assert self.power(host) == ("off" if host in off else "on")

    def power(self, host):
        return emulator.app.systems.get_power_state(system_id(host)).lower()

    def respond(self, request):
        self.logins += bool(request.authorization)
        if self.fault:
            said = f"{USER} {PASSWORD} {request.headers.get('Authorization')}"
            return Response(json.dumps({"error": {"message": said}, "Id": said}), self.fault)
        host = next((each for each in HOSTS if system_path(each) in request.path), None)
        reply = Response.from_app(emulator.app, request.environ, buffered=True)
        if host and request.method == "POST" and reply.status_code < 300:
            self.resets.append((host, self.power(host)))
            self._switch(host, self.power(host) == "on")
        elif host in self.facts and reply.status_code == 200:
            reply.set_data(json.dumps(json.loads(reply.get_data()) | self.facts[host]))
        return reply


@contextmanager
def emulated_bmcs(folder):
    digest = bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()
    (users := folder / "users").write_text(f"{USER}:{digest}\n")
    systems = [{"uuid": system_id(h), "name": h, "power_state": "On", "nics": []} for h in HOSTS]
    emulator.app.configure(
        extra_config={
            "SUSHY_EMULATOR_FAKE_DRIVER": True,
            "SUSHY_EMULATOR_FAKE_SYSTEMS": systems,
            "SUSHY_EMULATOR_STATE_DIR": str(folder),
            "SUSHY_EMULATOR_AUTH_FILE": str(users),
        }
    )
    bmcs, tls = Bmcs(), make_ssl_devcert(str(folder / "bmc"), host="localhost")
    server = make_server("127.0.0.1", 0, Request.application(bmcs.respond), True, ssl_context=tls)
    bmcs.url, bmcs.ca_file = f"https://localhost:{server.port}", tls[0]
    threading.Thread(target=server.serve_forever, daemon=True).start()
    try:
        # The emulator delays each change by a random number of seconds.
        with mock.patch.object(fakedriver, "random", SimpleNamespace(randint=lambda *_: -1)):
            yield bmcs
    finally:
        server.shutdown()
