import pytest

from trimtab.config.nova_conf import CURRENT_OPTIONS, read_nova_conf
from trimtab.errors import InputError
from trimtab.model.scheduler_settings import SchedulerSettings


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "nova.conf").write_bytes(text.encode())
        return read_nova_conf(tmp_path / "nova.conf")

    return read


def test_every_scheduler_setting_has_an_option():
    fields = set(SchedulerSettings.__struct_fields__)
    assert set(CURRENT_OPTIONS.values()) == fields - {"ignored_filters", "compute_hosts"}


def test_a_misspelt_or_misplaced_option_is_pointed_out(read):
    text = (
        "[filter_scheduler]\nmax_instance_per_host = 5\npci_weight_multiplier = 2\n"
        "limit_tenants_to_placement_aggregate = true\n[libvirt]\ncpu_model = x\n"
    )
    assert [warning.partition("Did you mean ")[2] for warning in read(text).warnings] == [
        "[filter_scheduler] max_instances_per_host?",
        "[scheduler] limit_tenants_to_placement_aggregate?",
    ]


def test_a_file_with_no_option_is_pointed_out(read):
    assert "sets no option" in read("# Nothing\n").warnings[0]


def test_a_deployed_file(read):
    text = """\ufeff[DEFAULT]
transport_url = rabbit://nova:pa$$w$rd%s@mq
max_instances_per_host = 10
[database]
connection = mysql://nova:${x@db/nova # not a comment
[Filter_Scheduler]
available_filters = nova.scheduler.filters.all_filters
available_filters = blazarnova.scheduler.filters.blazar_filter.BlazarFilter
enabled_filters = $replaced_below
max_io_ops_per_host =
isolated_hosts = "a,b"
[scheduler]
limit_tenants_to_placement_aggregate = Yes
[filter_scheduler]
enabled_filters: ComputeFilter, SameHostFilter,
    BlazarFilter,
max_instances_per_host=20
"""
    assert read(text.replace("\n", "\r\n")) == (
        {
            "enabled_filters": ("ComputeFilter", "SameHostFilter", "BlazarFilter"),
            "max_instances_per_host": 20,
            "isolated_hosts": ("a", "b"),
            "limit_tenants_to_placement_aggregate": True,
        },
        [],
    )


def test_old_names_count_unless_the_new_one_is_there(read):
    old = "[DEFAULT]\nscheduler_default_filters = RamFilter\nisolated_images = i\n"
    assert read(old).stated == {"enabled_filters": ("RamFilter",), "isolated_images": ("i",)}
    both = "[filter_scheduler]\nenabled_filters = ComputeFilter\n" + old
    assert read(both).stated["enabled_filters"] == ("ComputeFilter",)


@pytest.mark.parametrize(
    "text", ["[scheduler]\nenabled_filters = A", "[filter_scheduler]\nenable_filters = A"]
)
def test_a_list_that_nova_does_not_read_is_pointed_out(read, text):
    stated, (warning,) = read(text + "\navailable_filters = x\nscheduler_available_filters = x")
    assert stated == {}
    assert warning.startswith("nova.conf, line 2: Nova does not read")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[database]\nhunter2", "line 2: expected"),
        ("[database]\n\n  password = hunter2", "line 3: the line is indented"),
        ("[database\npassword = hunter2", "line 1: a section"),
        ("[database]\n= hunter2", "line 2"),
        ("[filter_scheduler]\nenabled_filters = A,\n password = hunter2", "line 3 is indented"),
        ("[filter_scheduler]\nenabled_filters = A,\n password: hunter2", "line 3 is indented"),
        ("[filter_scheduler]\nenabled_filters = $ours", "line 2.*write the value out"),
        ("[filter_scheduler]\nmax_io_ops_per_host = -1", "at least 0"),
    ],
)
def test_mistakes_are_named_and_secrets_are_not(read, text, message):
    with pytest.raises(InputError, match=message) as error:
        read(text)
    assert "hunter2" not in str(error.value)
