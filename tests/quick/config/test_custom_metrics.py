"""[metric_queries] and [metric_capacities], as operators type them."""

import pytest

from tests.support.clouds import Cloud
from trimtab.api import InputError
from trimtab.config.conf_file import read_settings
from trimtab.config.overlay import configured


@pytest.fixture
def capacities(tmp_path):
    def read(text):
        (tmp_path / "trimtab.conf").write_text(text)
        cloud = Cloud("a", "b1", "b2").aggregate("fast", "b1", "b2").snapshot()
        hosts = configured(cloud, read_settings(tmp_path / "trimtab.conf"), fresh=False).hosts
        return [(host.capacities or {}).get("custom_net") for host in hosts]

    return read


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("10", [10, 10, 10]),
        ("1.25e9", [1.25e9] * 3),
        ("25 on aggregate:fast, 10", [10, 25, 25]),
        ("10,\n  25 on b*\n  40 on b2", [10, 25, 40]),
        ("25 on b1", [None, 25, None]),
    ],
)
def test_each_host_gets_its_capacity(capacities, text, expected):
    assert capacities(f"[metric_capacities]\ncustom_net = {text}\n") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[metric_capacities]\ncustom_net = 25,500 on a", "not '25,500 on a'"),
        ("[metric_capacities]\ncustom_net = 10 Gbit", "with no unit"),
        ("[metric_capacities]\ncustom_net = 0", "above 0"),
        ("[metric_capacities]\ncustom_net = 1, 2", "only one number"),
        ("[metric_capacities]\ncustom_net = 1 on fast", "Did you mean 'aggregate:fast'"),
        ("[metric_queries]\nnetwork = up", "like custom_network"),
        ("[metric_queries]\ncustom_net = up", r"a line in \[metric_capacities\]"),
    ],
)
def test_a_mistake_is_named(capacities, text, message):
    with pytest.raises(InputError, match=message):
        capacities(text)
