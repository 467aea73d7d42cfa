"""`trimtab serve --demo`, used as it says, with the real client."""

import http.client
import os
import re
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests

from tests.support.lab import BIN, wait_for
from tests.support.sandbox import environment_for
from tests.support.served import announced, running, upstream_bin


def test_its_own_instructions_give_a_plan_and_it_stops_gracefully(tmp_path):
    log, command = tmp_path / "log", [BIN / "trimtab", "serve", "--demo", "--port", "0"]
    with running(command, log, environment_for({})) as process:
        announced(process, log, "(actionplan list)")
        url = announced(process, log, r"Serving on (\S+)")
        config = Path(announced(process, log, r"configuration is (\S+)\."))
        lines = re.findall(r"^(?:unset|export|  openstack) .*", log.read_text(), re.MULTILINE)
        env = {"PATH": f"{upstream_bin()}:{os.defpath}", "OS_CLOUD": "left-over"}
        subprocess.run(["sh", "-ec", "\n".join(lines)], env=env, check=True)
        plans = f"{url}/v1/action_plans"
        (plan,) = wait_for(lambda: requests.get(plans).json()["action_plans"], "a plan")
        assert plan["state"] == "RECOMMENDED"
        assert requests.get(f"{url}/v1/actions").json()["actions"][0]["action_type"] == "migrate"

        # Half a request is in a worker's hands when the signal comes.
        body, connection = b'{"paused": true}', http.client.HTTPConnection(urlsplit(url).netloc)
        connection.putrequest("PUT", "/v1/automation")
        connection.putheader("Content-Length", len(body))
        connection.putheader("Expect", "100-continue")
        connection.endheaders()
        assert connection.sock.recv(100).startswith(b"HTTP/1.1 100")
        process.terminate()
        connection.send(body)
        reply = connection.getresponse()
        assert reply.status == 200
        connection.close()
        assert process.wait(120) == 0
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
    assert (
        f"[{reply.headers['X-OpenStack-Request-Id']}] 'PUT /v1/automation' 200" in log.read_text()
    )
    assert not config.parent.exists()
