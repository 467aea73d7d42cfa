"""Whose thresholds say that a host is hot."""

import pytest

from trimtab.config.engine_settings import AutomationOptions
from trimtab.config.settings import Settings
from trimtab.load.measures import CPU, RAM
from trimtab.service.engine.hot import hot_thresholds

POOL = [{"compute": [{"host_aggregates": [{"name": "fast"}]}]}]


def repeating(threshold, **fields):
    return {"parameters": {"threshold": threshold}, "audit_type": "CONTINUOUS"} | fields


@pytest.mark.parametrize(
    ("audits", "expected"),
    [
        ([], {CPU: 80}),
        ([{"parameters": {"threshold": 5}}], {CPU: 80}),
        ([repeating(5, state="CANCELLED")], {CPU: 80}),
        ([repeating(60, state="SUSPENDED"), {"parameters": {"threshold": 5}}], {CPU: 60}),
        ([repeating(60, auto_trigger=True), repeating(5)], {CPU: 60}),
        ([repeating(60), repeating(50), repeating(5, scope=POOL)], {CPU: 50}),
        ([repeating(60, scope=POOL), repeating(5, scope=POOL)], {CPU: 60}),
        ([repeating(0, parameters={"thresholds": {RAM: 85}})], {RAM: 85}),
        ([repeating(0, parameters={}, audit_type="EVENT", state="SUCCEEDED")], {CPU: 25}),
    ],
)
def test_only_audits_that_repeat_count(service, audits, expected):
    for audit in audits:
        service.audit(**audit)
    assert hot_thresholds(service.store, service.settings).percents == expected


def test_the_setting_comes_before_every_audit(service):
    service.audit(**repeating(60, auto_trigger=True))
    settings = Settings(automation=AutomationOptions(hot_ram_percent=70))
    assert hot_thresholds(service.store, settings).percents == {RAM: 70}
