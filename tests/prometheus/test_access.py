"""A server that wants a client certificate."""

import pytest

from tests.support.certificates import self_signed
from tests.support.loads import Load, cloud_of, means
from tests.support.prometheus import ceilometer_series, prometheus
from trimtab.config.settings import PrometheusOptions, Settings
from trimtab.errors import MetricsError
from trimtab.metrics.sources import open_source
from trimtab.metrics.usage import with_usage


def test_a_client_certificate(tmp_path):
    certificate, key = self_signed(tmp_path)
    series = ceilometer_series({"a": Load(2, 50, 900)})

    def read(**options):
        given = PrometheusOptions(url=url, ca_file=certificate, **options)
        return means(with_usage(cloud_of({"a": 2}), open_source(Settings(prometheus=given))))

    with prometheus(tmp_path, series, tls=(certificate, key)) as url:
        assert read(cert_file=certificate, key_file=key) == [(50, 900)]
        with pytest.raises(MetricsError, match="Prometheus: GET https"):
            read()
