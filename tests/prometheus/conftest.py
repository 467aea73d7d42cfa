"""Tests against a real Prometheus with backfilled series. They need no OpenStack."""

from types import SimpleNamespace

import pytest

from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.metrics import usage
from trimtab.metrics.sources import open_source


@pytest.fixture
def read(url, monkeypatch):
    """Measures a snapshot at a given time, from the server of the module's fixture `url`."""

    def read(snapshot, now, *, profiles=False, **options):
        monkeypatch.setattr(usage, "time", SimpleNamespace(time=lambda: now))
        settings = Settings(prometheus=PrometheusOptions(url=url, **options))
        return usage.with_usage(snapshot, open_source(settings), profiles=profiles)

    return read
