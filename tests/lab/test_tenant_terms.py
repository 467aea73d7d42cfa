"""A daily limit is counted from a real Nova's history, by planning and by a later `apply`."""

import json


def test_a_move_of_an_earlier_run_uses_up_the_day(lab, tmp_path):
    lab.reset()
    gold = {"tier": "gold"}
    ids = [lab.boot(name, "compute-1", wait=False) for name in ("first", "second", "plain")]
    lab.wait(*ids)
    for ident in ids[:2]:
        lab.compute.post(f"/servers/{ident}/metadata", json={"metadata": gold})
    plain, strict = tmp_path / "plain.conf", tmp_path / "strict.conf"
    plain.write_text("[applier]\njournal_dir = journals\npoll_interval = 0.5\n")
    strict.write_text(plain.read_text() + "[terms:gold]\nmetadata = tier=gold\nmax_per_day = 1\n")

    def trimtab(config, *words):
        common = ("--os-cloud", "lab", "--config", config, "--nova-conf", lab.nova_conf)
        return lab.trimtab(*words, *common)

    stored, later = tmp_path / "stored.json", tmp_path / "later.json"
    assert trimtab(plain, "drain", "compute-1", "-o", stored).returncode == 0
    for _ in range(2):  # The second run knows of the first only through Nova.
        done = trimtab(strict, "apply", stored, "--yes")
        assert done.returncode == 1 and "daily_limit" in done.stdout, done.stdout + done.stderr
        [left] = [ident for ident in ids if lab.host_of(ident) == "compute-1"]
        assert left in ids[:2]
    trimtab(strict, "drain", "compute-1", "-o", later)
    plan = json.loads(later.read_text())
    assert not plan["moves"] and plan["unresolved"][0]["not_before"]
    lab.reset()
