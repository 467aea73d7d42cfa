import random
import subprocess
import sys

import pytest

from trimtab.config.conf_file import read_settings
from trimtab.config.sections import OPTIONS
from trimtab.config.settings import Settings
from trimtab.errors import InputError

WHOLE = """\
# A comment.
[DEFAULT]
filters = {"basic": "AvailabilityZoneFilter, DifferentHostFilter"}
ignored_filters = BlazarFilter
nova_conf = etc/nova.conf
default_availability_zone = zoné-1

[filter_scheduler]
available_filters = nova.scheduler.filters.all_filters
available_filters = blazarnova.scheduler.filters.blazar_filter.BlazarFilter
enabled_filters = ComputeFilter, BlazarFilter
ram_weight_multiplier = 2.0

[cloud]
parallel_requests = 2

[metrics]
source = prometheus
weight_setting = cpu.percent=-1.0

[prometheus]
url = https://prometheus.example.org:9090
username = trimtab
password = hunter2 #$x=;
cpu_query = load{
    job="guests"}

[cells]
east = node-1, rack-*,
    aggregate:fast disks
"""


@pytest.fixture
def read(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "trimtab.conf").write_bytes(text.encode(encoding))
        return read_settings(tmp_path / "trimtab.conf")

    return read


def test_no_file_means_the_defaults_and_no_parser():
    code = (
        "import sys, trimtab.config.overlay; from trimtab.config.conf_file import read_settings;"
        "print(read_settings(None).filters_for('basic'), 'oslo_config' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]) == b"('AllHostsFilter',) False\n"


def test_a_whole_file(read, tmp_path):
    settings = read(WHOLE)
    assert settings.ignored_filters == ("BlazarFilter",)
    assert settings.nova_conf == tmp_path / "etc/nova.conf"
    assert settings.stated_scheduler == {
        "default_availability_zone": "zoné-1",
        "enabled_filters": ("ComputeFilter", "BlazarFilter"),
        "metrics_weight_setting": ("cpu.percent=-1.0",),
        "ram_weight_multiplier": 2.0,
    }
    assert (settings.cloud.parallel_requests, settings.metrics.source) == (2, "prometheus")
    assert settings.prometheus.password == "hunter2 #$x=;"
    assert settings.prometheus.cpu_query == 'load{\njob="guests"}'
    assert settings.cells == {"east": ("node-1", "rack-*", "aggregate:fast disks")}
    assert "hunter2" not in repr(settings)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_as_other_systems_save_it(read, encoding, newline):
    assert read(WHOLE.replace("\n", newline), encoding) == read(WHOLE)


def test_empty_values_ask_for_the_default(read):
    assert read("[default]\nfilters =\nnova_conf =\n[CLOUD]\nparallel_requests =\n") == Settings()


@pytest.mark.parametrize(
    "spelling",
    [
        '{"basic": "A, B", "zone_migration": "C"}',
        '{"basic": "A, B",\n "zone_migration": "C"}',
        "{\n  'basic': ['A', 'B'],\n  'zone_migration': 'C',\n  }",
        '\n  {"basic": "A,B", "zone_migration": "C"}',
        "basic:A,B,zone_migration:C",
        'basic: "A, B", zone_migration: C',
        "\n  basic: A, B\n  zone_migration: C",
        "{basic:A,B,zone_migration:C}",
    ],
)
def test_spellings_of_filters(read, spelling):
    settings = read(f"[DEFAULT]\nfilters = {spelling}\n")
    assert settings.filters == {"basic": ("A", "B"), "zone_migration": ("C",)}
    assert settings.filters_for("basic") == ("A", "B")
    assert settings.filters_for("workload_balance") == ("AllHostsFilter",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[clowd]", r"line 1: unknown section \[clowd\]. Did you mean 'cloud'"),
        ("[DEFAULT]\n\nfilter = a:B", "line 3: unknown option 'filter'.*Did you mean 'filters'"),
        ("[DEFAULT]\nenabled_filters = A", r"line 2.*belongs in \[filter_scheduler\]"),
        ("[DEFAULT]\nstated_scheduler = a:b", "unknown option"),
        ("[workarounds]\nenable_isolated_aggregate_filtering = 1", r"belongs in \[scheduler\]"),
        ("[filter_scheduler]\nenabled_filter = A", "Did you mean 'enabled_filters'"),
        ("[filter_scheduler]\nenabled_filters = A B", "line 2.*'A B' is not a filter's name"),
        ("[scheduler]\nimage_metadata_prefilter = maybe", "line 2.*true or false, not 'maybe'"),
        ("[cloud]\nparallel_requests = 0\n# x", "line 2.*at least 1, not 0"),
        ("[cloud]\nparallel_requests = 2.5", "a whole number"),
        ("[cloud]\nparallel_requests = 2\nparallel_requests = 3", "line 3.*set on line 2"),
        ("[metrics]\ntimeout = nan", "expected a number"),
        ("[metrics]\nsource = gnocchi  # ours", "line 2.*comment"),
        ("[prometheus]\nseries = libvrit", "Did you mean 'libvirt'"),
        ("[prometheus]\ninstance_label = a)", "not a label's name"),
        ("[prometheus]\nurl = prometheus:9090", "line 1.*url must look like"),
        ("[prometheus]\nurl = http://a:b", "url must look like"),
        ("[prometheus]\nurl = http://me:hunter2@a", "must not hold credentials"),
        ("[prometheus]\nusername = me\n  password = hunter2", "line 3 is indented"),
        ("[prometheus]\npassword hunter2", "line 2: expected"),
        ("[prometheus]\npassword hunter2=x", "line 2: expected"),
        ("[prometheus]\npasword = hunter2", "Did you mean 'password'"),
        ("[prometheus]\npassword = hunter2", "go together"),
        ('[DEFAULT]\nfilters = {"a": "B",\n"c": "D"}', "line 2.*indent each line"),
        ('[DEFAULT]\nfilters = {"a": "B", "a": "C"}', "'a' appears twice"),
        ('[DEFAULT]\nfilters = {"a": {"B": 1}}', "not a filter's name"),
        ("[DEFAULT]\nfilters = A, B", "expected a dictionary"),
        ("filters = a:B", "line 1: an option comes before any section"),
    ],
)
def test_mistakes_are_named_and_secrets_are_not(read, text, message):
    with pytest.raises(InputError, match=rf"trimtab\.conf.*{message}") as error:
        read(text)
    assert "hunter2" not in str(error.value)


def test_text_in_another_encoding_is_refused_only_where_it_matters(read):
    assert read("# é\n[cloud]\n", "cp1252") == Settings()
    with pytest.raises(InputError, match=r"line 2.*not UTF-8"):
        read("[cells]\na = é", "cp1252")


def test_a_missing_file(tmp_path):
    with pytest.raises(InputError, match=r"none\.conf: cannot be read"):
        read_settings(tmp_path / "none.conf")


def test_damaged_files_are_read_or_refused_but_never_crash(read):
    chance, refused = random.Random(1), 0
    for _ in range(400):
        text = list(WHOLE)
        for _ in range(2):
            text[chance.randrange(len(text))] = chance.choice("\n\0 []{}\"':=,$#\\*9")
        try:
            read("".join(text))
        except InputError:
            refused += 1
    assert 100 < refused < 400


def test_every_option_has_help():
    for options in OPTIONS.values():
        for name, field in options.items():
            assert field.type.extra_json_schema["description"].endswith("."), name


@pytest.mark.parametrize("after", ["", "\n", "\n\n", "\n# note", "\n[api]", "\ndebug = true"])
def test_an_option_is_placed_on_its_first_line_whatever_follows(tmp_path, after):
    (path := tmp_path / "trimtab.conf").write_text(f"[DEFAULT]\n\nfilters = a:A,\n  B,\n  ?{after}")
    with pytest.raises(InputError, match="line 3: "):
        read_settings(path)


def test_numbers_are_read_as_oslo_config_reads_them(tmp_path):
    (path := tmp_path / "trimtab.conf").write_text("[metrics]\ntimeout = .5\n[api]\nport = +080")
    settings = read_settings(path)
    assert (settings.metrics.timeout, settings.api.port) == (0.5, 80)
