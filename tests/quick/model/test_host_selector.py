"""Hosts by name, pattern, aggregate and zone."""

import pytest

from tests.support.clouds import Cloud
from trimtab.errors import InputError
from trimtab.model.host_selector import select_hosts


@pytest.fixture
def snapshot():
    cloud = Cloud("n-2", "n-1", "n-12", "gpu[1]", "gpu1").zone("east", "n-1", "n-2")
    return (
        cloud.aggregate("rack 1", "n-12").aggregate("rack 2", "gpu1").aggregate("none").snapshot()
    )


@pytest.mark.parametrize(
    ("words", "hosts"),
    [
        (["n-2", "n-1, n-2,"], ["n-2", "n-1"]),
        (["n-12", "n-*"], ["n-12", "n-1", "n-2"]),
        (["n-[1-2]"], ["n-1", "n-2"]),
        (["gpu[1]"], ["gpu[1]"]),
        (["zone:east"], ["n-1", "n-2"]),
        (["zone:nova"], ["gpu1", "gpu[1]", "n-12"]),
        (["aggregate:rack 1,n-1"], ["n-12", "n-1"]),
        (["aggregate:rack*"], ["gpu1", "n-12"]),
    ],
)
def test_hosts_are_selected(snapshot, words, hosts):
    assert select_hosts(snapshot, words) == hosts


@pytest.mark.parametrize(
    ("word", "message"),
    [
        ("n-13", "there is no host 'n-13'. Did you mean"),
        ("x*", "matches no host"),
        ("rack 1", "Did you mean 'aggregate:rack 1'"),
        ("zone:eats", "there is no zone 'eats'. Did you mean 'east'"),
        ("aggregate:", "there is no aggregate ''"),
        ("aggregate:none", "has no host"),
        ("n-[1-12]", "brackets match one character"),
        ("n-[1,12]", "brackets match one character"),
    ],
)
def test_a_selector_that_is_wrong_is_an_error_beside_one_that_is_right(snapshot, word, message):
    with pytest.raises(InputError, match=message):
        select_hosts(snapshot, ["n-1", word])


@pytest.mark.parametrize(
    ("word", "meant"),
    [("cmp1", "cmp1.example.org"), ("cmp4", "CMP4"), ("cmp5.example.org", "cmp5")],
)
def test_the_same_host_is_suggested_before_one_that_is_spelled_like_it(word, meant):
    with pytest.raises(InputError, match=f"Did you mean '{meant}'"):
        select_hosts(Cloud("cmp1.example.org", "CMP4", "cmp5").snapshot(), [word])
