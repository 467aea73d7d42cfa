"""The [terms:NAME] sections, and which guests they are for."""

import pytest

from tests.support.clouds import Cloud
from tests.support.command import trimtab
from tests.support.manual import blocks
from tests.support.terms import OFFICE_HOURS, bank, under
from trimtab.anonymize.snapshot import anonymized
from trimtab.api import InputError, make_plan, read_plan, read_snapshot, write_json
from trimtab.config.conf_file import read_settings
from trimtab.model.snapshot import Instance
from trimtab.model.tenants import TenantTerms
from trimtab.tenants.ledger import TermsIndex

BANK = "[terms:bank]\nprojects = p\nno_moves = Mon-Fri 08:00-18:00\ntimezone = Europe/Oslo\n"


@pytest.fixture
def conf(tmp_path):
    def write(text, name="trimtab.conf"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_a_later_file_changes_one_option(conf):
    files = [conf(BANK), conf("[Terms:Bank]\nmax_per_day = 3\n", "later.conf")]
    assert read_settings(files).terms == (bank(**OFFICE_HOURS, max_per_day=3),)


def test_the_manuals_example_is_read(conf):
    terms = read_settings(conf(blocks("docs/tenant-terms.md", "ini")[0])).terms
    assert [each.name for each in terms] == ["bank", "gold"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[terms]\nprojects = p", r"line 1: unknown section .* \[terms:gold\]"),
        ("[terms:a]\nmax_at_once = 1", r"line 1: \[terms:a\] give projects or metadata"),
        ("[terms:a]\nprojects = p", "give at least one of no_moves"),
        ("[terms:a]\nprojects = p q\nmax_at_once = 1", "ids with commas between"),
        ("[terms:a]\nmetadata = gold\nmax_at_once = 1", "expected KEY=VALUE"),
        ("[terms:a]\nprojects = p\nmax_per_day = 0", "line 3: .*must be .*at least 1"),
        ("[terms:a]\nprojects = p\nno_moves = Sat, 08:00-18:00", "no_moves: expected a window"),
        ("[terms:a]\nprojects = p\nno_moves = 9-17", "no_moves: expected a window"),
        ("[terms:a]\nproject = p", "line 2: .*Did you mean 'projects'"),
        (BANK.replace("Europe/Oslo", "Oslo"), "this system knows no 'Oslo'"),
    ],
)
def test_a_mistake_is_named_with_its_place(conf, text, said):
    with pytest.raises(InputError, match=said):
        read_settings(conf(text))


def test_metadata_means_only_what_the_operator_says():
    gold = TenantTerms("gold", metadata=("tier=gold", "sla = 1"), max_at_once=1)
    paid = TenantTerms("paid", projects=("AB-12",), metadata=("tier=gold",), max_at_once=1)
    index = TermsIndex([gold, paid])

    def terms_of(project, **metadata):
        return set(index.of(Instance("g", "A", "f", project_id=project, metadata=metadata)))

    assert terms_of("ab12", Tier=" GOLD") == {gold, paid}
    assert terms_of("other", tier="gold") == terms_of(None, sla="1") == {gold}
    assert terms_of("ab12", tier="gold,x", no_moves="00:00-24:00") == set()


def test_a_drain_says_when_the_wait_ends_and_its_plan_keeps_the_terms(conf, tmp_path):
    cloud = Cloud("A", "B").guest("x", "A", project_id="p").guest("y", "A")
    path, plan = cloud.write(tmp_path / "cloud.json"), tmp_path / "plan.json"
    result = trimtab("drain", path, "A", "--config", conf(BANK), "-o", plan)
    assert "The wait ends on Mon 2026-01-05 18:00 CET." in " ".join(result.out.split())
    assert read_plan(plan).rules.terms == (bank(**OFFICE_HOURS),)
    result = trimtab("explain", path, "x", "--config", conf(BANK))
    assert "keep it in place until" in " ".join(result.out.split())


def test_an_anonymous_copy_holds_the_same_guests():
    cloud = Cloud("A", "B").guest("x", "A", project_id="p").guest("z", "A")
    cloud.guest("y", "A", metadata={"tier": "Gold"})
    gold = TenantTerms("gold", metadata=("tier=gold",), **OFFICE_HOURS)
    copy = anonymized(under(cloud, bank(**OFFICE_HOURS), gold)).snapshot
    plan = make_plan(copy, "host_maintenance", {"maintenance_node": copy.hosts[0].name})
    assert len(plan.unresolved) == 2 and "gold" not in repr(copy) and "bank" not in repr(copy)


def test_a_project_that_has_no_guest_gets_a_warning():
    snapshot = under(Cloud("A").guest("x", "A"), bank(max_at_once=1))
    assert any("p in bank" in each for each in make_plan(snapshot, "policy_repair").warnings)


def test_terms_that_were_edited_in_a_snapshot_are_refused(tmp_path):
    write_json(tmp_path / "c.json", under(Cloud("A"), bank(no_moves=("always",))))
    with pytest.raises(InputError, match="the terms bank: no_moves"):
        make_plan(read_snapshot(tmp_path / "c.json"), "policy_repair")


@pytest.mark.parametrize(
    ("typed", "windows"),
    [
        ("Sat,Sun 08:00-18:00", ("Sat 08:00-18:00", "Sun 08:00-18:00")),
        (
            "Tue 1:00-2:00, mon, Wed-Thu, Sat 3:00-4:00",
            ("Tue 1:00-2:00", *(f"{days} 3:00-4:00" for days in ("mon", "Wed-Thu", "Sat"))),
        ),
    ],
)
def test_days_with_commas_between_share_their_hours(tmp_path, typed, windows):
    path = tmp_path / "t.conf"
    path.write_text(f"[terms:a]\nprojects = p\nno_moves = {typed}\n[automation]\nwindows = {typed}")
    settings = read_settings(path)
    assert settings.terms[0].no_moves == settings.automation.windows == windows
