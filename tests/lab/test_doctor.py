"""`trimtab doctor`, on real Keystone, Nova, Placement and Gnocchi."""

from tests.support.command import trimtab


def findings(*flags):
    done = trimtab("doctor", "--format", "json", *flags)
    assert done.status == 1, done.out + done.err
    return {(each["check"], each["status"]): each["text"] for each in done.json()["findings"]}


def test_an_admin_learns_what_the_site_lacks(lab):
    lab.act(lab.boot("held", "compute-1"), "lock")
    found = findings("--os-cloud", "lab")
    assert {check for check, status in found if status == "problem"} == {"filters", "metrics"}
    assert "admin" in found["login", "ok"] and "6 of 6 hosts" in found["cloud", "ok"]
    assert found["guests", "warning"] == "held cannot move: it is locked."
    assert "no sign of a second cell" in found["cells", "ok"]
    told = findings("--os-cloud", "lab", "--nova-conf", lab.nova_conf)
    assert ("filters", "problem") not in told


def test_a_member_learns_which_role_is_missing():
    found = findings("--os-cloud", "lab-demo")
    assert "member" in found["login", "warning"] and "403" in found["cloud", "problem"]
