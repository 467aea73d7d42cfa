"""The alert rules, under the real promtool. Each fault raises its own alerts, and no other."""

import json
import re
from pathlib import Path

import yaml

from tests.support.debian import run_in
from tests.support.prometheus import prometheus_programs

RULES = Path(__file__).parents[2] / "deploy/monitoring/alerts.yml"
FAILED, SUCCEEDED = (f'audit_runs_total{{result="{each}"}}' for each in ("failed", "succeeded"))
NEXT_RUN = 'audit_next_run_timestamp_seconds{audit="a"}'
OF_THE_CLOUD = {
    "hosts": 9,
    "guests": 100,
    "hosts_disabled": 2,
    "hosts_freed": 2,
    "metrics_source_up": 1,
    **dict.fromkeys(["hosts_down", "hosts_hot", "hosts_exposed", "guests_on_down_hosts"], 0),
    "guests_unmeasured": 5,
}
HEALTHY = OF_THE_CLOUD | {
    "up": 1,
    "database_up": 1,
    "engines": 2,
    "cloud_up": 1,
    "automation_paused": 0,
    **dict.fromkeys(["audits_failing", "guests_unresolved", "hosts_unresolved"], 0),
    SUCCEEDED: "0+1",
    FAILED: 7,
    NEXT_RUN: "300+300",
    "longest_running_move_seconds": 90,
    'moves_total{result="done"}': "0+1",
    'moves_total{result="failed"}': 3,
    'notification_delay_seconds{receiver="bus"}': 1,
}
NOTHING, NO_CLOUD = dict.fromkeys(HEALTHY), dict.fromkeys(OF_THE_CLOUD)

# The series that differ (None is absent, `a+b` grows), and by which minute which alerts fire.
CASES = [
    ({}, 1500, []),
    ({FAILED: "0+1"}, 60, []),  # Other runs succeed.
    ({"metrics_source_up": None, "hosts_hot": None, "guests_unmeasured": 100}, 60, []),
    (NOTHING | {"up": 0}, 5, ["Down"]),
    (NOTHING, 5, ["Down"]),
    (NOTHING | {"up": 1, "database_up": 0}, 5, ["DatabaseDown", "DatabaseDown"]),
    (NO_CLOUD | {"engines": 0, "cloud_up": None}, 5, ["NoEngine"]),
    (NO_CLOUD | {"cloud_up": 0}, 5, ["CloudUnreachable"]),
    (NO_CLOUD | {"cloud_up": None}, 30, ["CloudStateUnknown"]),
    (NO_CLOUD, 30, ["CloudStateUnknown"]),
    (
        NO_CLOUD | {"cloud_up": 0, "audits_failing": 1, FAILED: "0+1", SUCCEEDED: 4},
        40,
        ["CloudUnreachable", "AuditFailing", "EveryAuditRunFails"],
    ),
    ({"metrics_source_up": 0, "hosts_hot": None}, 15, ["MetricsSourceDown"]),
    ({NEXT_RUN: 0}, 70, ["AuditOverdue"]),
    ({"automation_paused": 1}, 1440, ["AutomationPaused"]),
    ({'notification_delay_seconds{receiver="bus"}': "0+300"}, 25, ["NotificationsDelayed"]),
    ({"hosts_down": 1}, 30, ["HostsDown"]),
    ({"hosts_down": 1, "guests_on_down_hosts": 4}, 5, ["GuestsOnDownHosts"]),
    ({"hosts_hot": 1}, 30, ["HostsHot"]),
    ({"hosts_exposed": 1}, 30, ["FailoverLost"]),
    ({"hosts_disabled": 3}, 1440, ["HostsLeftDisabled"]),
    ({"guests_unmeasured": 11}, 30, ["GuestsUnmeasured"]),
    ({"guests_unresolved": None, "hosts_unresolved": 1}, 120, ["Unresolved"]),
    ({"guests_unresolved": 1}, 120, ["Unresolved"]),
    ({'moves_total{result="failed"}': "0+1"}, 5, ["MovesFailing"]),
    ({"longest_running_move_seconds": "0+300"}, 70, ["MoveStuck"]),
]


def input_series(changes, minutes):
    """From two instances, with a sample each five minutes."""
    for key, value in (HEALTHY | changes).items():
        name, labels = re.fullmatch(r"(\w+)\{?(.*?)\}?", key).groups()
        name = name if name == "up" else f"trimtab_{name}"
        for instance in "12" if value is not None else ():
            series = f'{name}{{job="trimtab",instance="{instance}",{labels}}}'
            yield {"series": series, "values": f"{value}x{minutes // 5}"}


def firing(minute, names):
    samples = [
        {"labels": f'{{alertname="Trimtab{name}"}}', "value": names.count(name)}
        for name in set(names)
    ]
    expr = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {"expr": expr, "eval_time": f"{minute}m", "exp_samples": samples}


def test_the_rules_are_valid():
    run_in(RULES.parent, prometheus_programs() / "promtool", "check", "rules", RULES)


def test_each_fault_fires_its_alerts_once_and_not_at_first_sight(tmp_path):
    tests = [
        {
            "name": str(changes),
            "interval": "5m",
            "input_series": list(input_series(changes, minute)),
            "promql_expr_test": [firing(0, []), firing(minute, names)],
        }
        for changes, minute, names in CASES
    ]
    document = {"rule_files": [str(RULES)], "evaluation_interval": "5m", "tests": tests}
    (tmp_path / "tests.yml").write_text(json.dumps(document))
    run_in(tmp_path, prometheus_programs() / "promtool", "test", "rules", "tests.yml")


def test_every_rule_has_a_case():
    groups = yaml.safe_load(RULES.read_text())["groups"]
    tested = {f"Trimtab{name}" for _, _, names in CASES for name in names}
    assert {rule["alert"] for group in groups for rule in group["rules"]} == tested
