"""Options from OS_SECTION__OPTION variables."""

import pytest
from oslo_config.sources._environment import EnvironmentConfigurationSource

from trimtab.config.conf_file import read_settings
from trimtab.config.environment import with_login
from trimtab.config.settings import Settings
from trimtab.errors import InputError

name_of = EnvironmentConfigurationSource.get_name


@pytest.fixture
def read(tmp_path, monkeypatch):
    def settings(text, variables):
        (tmp_path / "trimtab.conf").write_text(text)
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return read_settings(tmp_path)

    return settings


def test_a_variable_overrides_the_files_option_by_option(read):
    text = "[api]\nport = 1\nworkers = 5\n[keystone_authtoken]\nusername = u\npassword = old\n"
    variables = {
        name_of("api", "port"): "2",
        name_of(None, "debug"): "True",
        name_of("keystone_authtoken", "password"): "a #$b=;c\n",
        name_of("filter_scheduler", "enabled_filters"): "ComputeFilter",
        name_of("placement", "password"): "of another service",
    }
    found = read(text, variables)
    assert (found.api.port, found.api.workers, found.debug) == (2, 5, True)
    assert found.keystone_authtoken == {"username": "u", "password": "a #$b=;c"}
    assert found.stated_scheduler == {"enabled_filters": ("ComputeFilter",)}
    assert read_settings(None) == Settings()


def test_a_variable_finds_a_key_that_it_cannot_spell(read):
    text = "[redfish_addresses]\nNode-1.example = https://bmc.invalid\n"
    found = read(text, {"OS_REDFISH_PASSWORDS__NODE_1_EXAMPLE": "secret"})
    assert found.redfish_passwords == {"Node-1.example": "secret"}


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("OS_API__PORT", "many", "expected a whole number"),
        ("OS_AUTOMATION__MAX_MOVE", "1", "Did you mean 'max_moves'"),
        ("OS_AUTOMATON__MAX_MOVES", "1", "Did you mean OS_AUTOMATION__MAX_MOVES"),
        ("OS_COORDINATION__BACKEND_URL", "hunter2", "must look like"),
    ],
)
def test_a_mistake_names_the_variable(read, name, value, said):
    with pytest.raises(InputError, match=f"^the variable {name}: .*{said}") as raised:
        read("", {name: value})
    assert "hunter2" not in str(raised.value)


def test_the_engine_gets_the_options_and_only_its_own_login():
    variables = {"OS_CLOUD": "other", "OS_DATABASE__CONNECTION": "url", "HOME": "/"}
    variables["OS_CLIENT_CONFIG_FILE"] = "clouds.yaml"  # A whole login needs no file.
    expected = {"OS_DATABASE__CONNECTION": "url", "HOME": "/", "OS_USERNAME": "u"}
    assert with_login(variables, {"OS_USERNAME": "u"}) == expected
