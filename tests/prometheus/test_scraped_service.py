"""A real Prometheus scrapes `trimtab serve` on a sandbox, with the shipped rules and dashboard."""

import json
import math
import re
import subprocess
from contextlib import ExitStack, closing
from pathlib import Path

import requests
import yaml

from tests.support.clouds import Cloud
from tests.support.lab import wait_for
from tests.support.prometheus import prometheus, prometheus_programs
from tests.support.served import Served
from tests.support.stored_records import Api
from tests.support.watching import ended, new_audit, only_plan
from tests.support.webhooks import Webhook
from trimtab.sandbox.server import Sandbox
from trimtab.service.store.database import Store

FOLDER = Path(__file__).parents[2] / "deploy/monitoring"
OPTIONS = """\
metrics_with_names = true
[engine]
poll_interval = 2
[applier]
poll_interval = 0.5
[notifications]
webhook_url = {}
"""


def troubled_cloud():
    cloud = Cloud("hot", "idle", "other").host("dead", state="down").guest("lost", "dead")
    cloud.host("off", status="disabled").guest("small", "other", 1, project_id="shop")
    return cloud.guest("stuck", "hot", 12, locked=True).snapshot()


def scraping(served, folder):
    """With the shipped rules, but with no wait before they fire."""
    rules = yaml.safe_load((FOLDER / "alerts.yml").read_text())
    for rule in (rule for group in rules["groups"] for rule in group["rules"]):
        rule.pop("for", None)
    (folder / "rules.yml").write_text(json.dumps(rules))
    target = {"targets": [served.url.removeprefix("http://")]}
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(folder / "rules.yml")],
        "scrape_configs": [{"job_name": "trimtab", "static_configs": [target]}],
    }


def dashboard_queries():
    for panel in json.loads((FOLDER / "grafana-dashboard.json").read_text())["panels"]:
        for target in panel["targets"]:
            query = target["expr"].replace("$job", "trimtab").replace("$__rate_interval", "5m")
            yield panel["title"], query


def test_the_dashboard_has_figures_and_an_outage_fires_alerts(tmp_path):
    def ask(query):
        reply = requests.get(f"{url}/api/v1/query", {"query": query}, timeout=60).json()
        assert reply["status"] == "success", (query, reply)
        return reply["data"]["result"]

    def figures(query):
        return [n for each in ask(query) if not math.isnan(n := float(each["value"][1]))]

    def firing():
        found = ask('ALERTS{alertstate="firing"}')
        return {each["metric"]["alertname"].removeprefix("Trimtab") for each in found}

    with ExitStack() as stack:
        cloud = stack.enter_context(ExitStack())
        variables = cloud.enter_context(Sandbox(troubled_cloud())).environment
        # It takes a request and never answers, which must not hold the plan up.
        hook = stack.enter_context(Webhook(lambda _: None))
        served = stack.enter_context(
            Served(tmp_path, None, OPTIONS.format(hook.url), cloud=variables)
        )
        url = stack.enter_context(prometheus(tmp_path, [], config=scraping(served, tmp_path)))
        new_audit(served, "workload_balancing", "workload_balance", "CONTINUOUS", interval="2")
        inputs = {"source_node": "other", "destination_node": "idle"}
        move = {"action_type": "migrate", "resource_id": "small", "input_parameters": inputs}
        audit = new_audit(served, "unclassified", "actuator", parameters={"actions": [move]})
        plan = only_plan(served, audit)["uuid"]
        wait_for(lambda: figures('trimtab_moves_total{result="done"}') == [0], "the first scrape")
        served.call("POST", f"/v1/action_plans/{plan}/start")
        assert ended(served, "action_plans", plan)["state"] == "SUCCEEDED"
        assert {each["event_type"] for each in hook.received} == {"audit.create"}

        for title, query in dashboard_queries():
            wait_for(lambda query=query: figures(query), f"a figure in {title}: {query}")
        shown = {title: figures(query) for title, query in dashboard_queries()}
        for title in ("Cloud", "Hosts down", "Hot hosts", "Disabled hosts", "Engines"):
            assert shown[title] == [1], title
        expected = {"GuestsOnDownHosts", "HostsDown", "HostsHot", "HostsLeftDisabled", "Unresolved"}
        wait_for(lambda: expected <= firing(), "the alerts about the cloud")
        for name in set(re.findall(r"trimtab_\w+", (FOLDER / "alerts.yml").read_text())):
            assert ask(name), name
        page = served.call("GET", "/metrics").content
        check = [prometheus_programs() / "promtool", "check", "metrics"]
        subprocess.run(check, input=page, check=True)

        cloud.close()
        wait_for(lambda: {"CloudUnreachable", "AuditFailing"} <= firing(), "the outage's alerts")
        for name in ("hosts_hot", "hosts_down", "hosts_exposed", "hosts_unresolved"):
            assert not ask(f"trimtab_{name}"), name
        assert figures('changes(trimtab_moves_total{result="done"}[1h])') == [1]  # On any worker.

    with closing(Store(served.database)) as store:  # Another instance, or this one restarted.
        assert 'trimtab_moves_total{result="done"} 1.0' in Api(store).send("GET", "/metrics").text
