"""Kubernetes' API server and controllers on loopback. There is no node, so no container runs."""

import json
import os
import socket
import subprocess
from contextlib import ExitStack, contextmanager

from tests.support.debian import run_in
from tests.support.etcd import etcd
from tests.support.lab import wait_for
from tests.support.served import running
from tests.support.tool_cache import from_conda_forge

CONTROLLERS = "deployment,replicaset,job,serviceaccount"


class Kubernetes:
    """`env` leads kubectl and helm to this server, and to no other."""

    def __init__(self, folder):
        programs = [from_conda_forge("kubernetes-server", "kubernetes-client")]
        programs.append(from_conda_forge("kubernetes-helm"))
        path = os.pathsep.join(map(str, [*programs, os.defpath]))
        self.env = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(folder / "kubeconfig")}

    def kubectl(self, *words, given=None):
        done = subprocess.run(
            ["kubectl", *words], env=self.env, input=given, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--output=json"))

    def report_pods_as_started(self):
        """In place of a kubelet: a Job's pod has succeeded, and any other is ready."""
        ready = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
        for pod in self.get("pods", "--field-selector=status.phase=Pending")["items"]:
            status = {"phase": "Succeeded"} if pod["spec"]["restartPolicy"] == "Never" else ready
            patch = ["--subresource=status", "--patch", json.dumps({"status": status})]
            self.kubectl("patch", "pod", pod["metadata"]["name"], *patch)


@contextmanager
def kubernetes(folder):
    cluster = Kubernetes(folder)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    run_in(folder, "openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout", "-out", "key")
    (folder / "tokens.csv").write_text("secret,admin,admin,system:masters\n")
    server = {"server": f"https://127.0.0.1:{port}", "certificate-authority": "apiserver.crt"}
    config = {
        "clusters": [{"name": "test", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": "secret"}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "admin"}}],
        "current-context": "test",
    }
    (folder / "kubeconfig").write_text(json.dumps(config))

    with ExitStack() as stack:

        def start(program, *flags):
            log = folder / f"{program}.log"
            process = stack.enter_context(running([program, *flags], log, cluster.env, folder))
            stack.callback(process.kill)  # A clean stop takes seconds.
            return process, log

        def wait_until(process, log, *words):
            def answers():
                assert process.poll() is None, log.read_text()
                asked = subprocess.run(["kubectl", *words], env=cluster.env, capture_output=True)
                return asked.returncode == 0

            wait_for(answers, f"kubectl {' '.join(words)}", seconds=600)

        api_server = start(
            "kube-apiserver",
            f"--etcd-servers={stack.enter_context(etcd(folder)).removeprefix('etcd3+')}",
            "--bind-address=127.0.0.1",
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",  # It would refuse a loopback address.
            f"--secure-port={port}",
            "--cert-dir=.",
            "--token-auth-file=tokens.csv",
            "--service-account-issuer=test",
            "--service-account-key-file=key",
            "--service-account-signing-key-file=key",
        )
        wait_until(*api_server, "get", "--raw=/readyz")
        controllers = start(
            "kube-controller-manager",
            "--kubeconfig=kubeconfig",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={CONTROLLERS}",
        )
        wait_until(*controllers, "get", "serviceaccount/default")
        yield cluster
