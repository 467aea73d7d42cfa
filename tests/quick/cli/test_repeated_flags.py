"""No flag that is given twice loses a value in silence."""

from pathlib import Path

import pytest
from typer.main import get_command

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from trimtab.cli.main import app
from trimtab.config.conf_file import read_settings
from trimtab.config.nova_conf import read_nova_conf
from trimtab.formats.files import read_snapshot

ISOLATION = "[filter_scheduler]\nenabled_filters = ComputeFilter,AggregateMultiTenancyIsolation\n"
HEADER = "timestamp,instance,cpu_percent,ram_mb\n"


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """The emptiest host, B, is for another tenant, which only a filter in conf.d knows."""
    monkeypatch.chdir(tmp_path)
    cloud = Cloud(*"ABCD", filters=["ComputeFilter"]).guest("web", "A", project_id="ours")
    cloud.guest("c", "C", 4).guest("d", "D", 8).aggregate("theirs", "B", filter_tenant_id="theirs")
    cloud.zone("east", *"ABC").zone("west", "D").write(tmp_path / "cloud.json")
    write("conf.d/01-base.conf", ISOLATION)
    write("conf.d/02-site.conf", "[DEFAULT]\ndebug = false\n")
    for unread in ("conf.d/03.conf.bak", "conf.d/.04.conf"):
        write(unread, "not INI")


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)
    return Path(name)


def drain(*flags):
    result = trimtab("drain", "cloud.json", "A", "--format", "json", *flags)
    assert result.status == 0, result.err
    return result.json()


def destinations(*flags):
    return [move["destination"] for move in drain(*flags)["moves"]]


def single_flags(command=None, words=()):
    command = command or get_command(app)
    for each in command.params:
        if each.param_type_name == "option" and not (each.multiple or each.is_flag):
            yield words, each.opts[0], each.opts[-1]
    for name, below in getattr(command, "commands", {}).items():
        yield from single_flags(below, (*words, name))


def test_every_flag_that_takes_one_value_refuses_two():
    found = list(single_flags())
    assert {"apply", "sandbox", "serve"} <= {words[0] for words, _, _ in found}
    for words, flag, other_spelling in found:
        result = trimtab(*words, f"{flag}=1", other_spelling, "2")
        assert result.status == 2
        assert f"{flag} takes one value" in result.err, words


def test_the_same_value_twice_is_no_mistake():
    assert destinations("--format", "json") == ["B"]


@pytest.mark.parametrize("flag", ["--nova-conf", "--config"])
def test_files_are_merged_and_a_folder_stands_for_its_files(flag):
    assert destinations(flag, "conf.d/01-base.conf", flag, "conf.d/02-site.conf") == ["C"]
    assert destinations(flag, "conf.d") == ["C"]
    later = write("later.conf", "[filter_scheduler]\nenabled_filters = ComputeFilter\n")
    assert destinations(flag, "conf.d", flag, later) == ["B"]
    assert destinations(flag, later, flag, "conf.d") == ["C"]


def test_the_option_nova_conf_takes_a_folder():
    assert destinations("--config", write("t.conf", "[DEFAULT]\nnova_conf = conf.d\n")) == ["C"]


@pytest.mark.parametrize("flag", ["--nova-conf", "--config"])
def test_an_empty_folder_is_refused_and_no_output_replaces_a_folders_file(flag):
    Path("empty").mkdir()
    assert "no file whose name ends in .conf" in trimtab("plan", "cloud.json", flag, "empty").err
    result = trimtab("plan", "cloud.json", flag, "conf.d", "-o", "conf.d/01-base.conf")
    assert "is also an input" in result.err


def test_a_folder_beside_nova_conf_is_not_missed_in_silence():
    main, folder = write("nova.conf", ISOLATION), write("nova.conf.d/1.conf", "[api]\n").parent
    assert "nova.conf.d lies beside nova.conf" in read_nova_conf(main).warnings[0]
    assert read_nova_conf([main, folder]).warnings == []


def test_an_old_name_in_a_later_file_wins_as_in_oslo_config():
    first = write("1.conf", "[filter_scheduler]\nmax_instances_per_host = 5\n")
    second = write("2.conf", "[DEFAULT]\nmax_instances_per_host = 7\n")
    assert read_nova_conf([first, second]).stated == {"max_instances_per_host": 7}


def test_settings_merge_option_by_option():
    first = write("a/1.conf", "[api]\nport = 1\nworkers = 9\n[prometheus]\nusername = me\n")
    second = write("b/2.conf", "[api]\nworkers =\n[prometheus]\npassword = pw\nca_file = ca\n")
    settings = read_settings([first, second])
    assert (settings.api.port, settings.api.workers) == (1, 2)
    assert (settings.prometheus.username, settings.prometheus.ca_file) == ("me", Path("b/ca"))


def test_db_upgrade_reads_every_file():
    first = write("db.conf", f"[database]\nconnection = sqlite:///{Path.cwd()}/trimtab.db\n")
    assert trimtab("db", "upgrade", "--config", first, "--config", "conf.d").status == 0
    assert Path("trimtab.db").exists()


def test_scopes_only_narrow():
    east = write("east.yaml", "- availability_zones: [{name: east}]")
    west = write("west.yaml", "- availability_zones: [{name: west}]")
    not_b = write("b.yaml", "- exclude: [{compute_nodes: [{name: B}]}]")
    not_c = write("c.yaml", "- exclude: [{compute_nodes: [{name: C}]}]")
    assert destinations("-pcross_zones=true", "--scope", not_b, "--scope", not_c) == ["D"]
    assert destinations("-pcross_zones=true", "--scope", east, "--scope", not_b) == ["C"]
    assert destinations("-pcross_zones=true", *(f"--scope={f}" for f in (east, not_b, not_c))) == []
    result = trimtab("plan", "cloud.json", "--scope", east, "--scope", west)
    assert (result.status, "east.yaml and west.yaml" in result.err) == (2, True)
    assert "are added to" in trimtab("plan", "cloud.json", "--scope", east, "--zone", "west").err


def test_files_of_metrics_are_read_as_one():
    rows = ["2026-01-05T10:00Z,web,10,900\n", "2026-01-05T10:05Z,web,30,950\n"]
    rows += ["2026-01-05T10:00Z,c,90,800\n", "2026-01-05T10:05Z,c,70,850\n"]
    whole = ["--metrics", write("whole.csv", HEADER + "".join(rows))]
    apart = [f"--metrics={write(f'{n}.csv', HEADER + row)}" for n, row in enumerate(rows)]

    def seen(flags):
        assert trimtab("snapshot", "cloud.json", *flags, "-o", "out.json").status == 0
        replay = trimtab("replay", "cloud.json", *flags, "--format", "json").json()
        return [guest.usage for guest in read_snapshot("out.json").instances], replay["runs"]

    assert seen(apart) == seen(whole)
    assert [usage.cpu_percent for usage in seen(apart)[0]] == [30, 70, None]
