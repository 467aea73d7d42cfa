"""trimtab and Nova's code find the same guests on hosts that would not take them back."""

from collections import Counter

from tests.referee.cases import codes, manager_of, mixed_cloud


def test_violations_agree(referee):
    seen = Counter()
    for seed in range(1000, 1104):
        cloud = mixed_cloud(seed)
        found = referee.audit(cloud)["violations"]
        # A split group is a fact about the group, which `trimtab check` adds.
        theirs = {each["instance"]: set(each["reasons"]) - {"group_split"} for each in found}
        manager = manager_of(cloud)
        for guest in manager.cluster.instances.values():
            ours = codes(manager.violations(guest))
            assert ours == theirs.get(guest.id, set()), (seed, guest.name)
            seen.update(ours or ["none"])
    assert seen["none"] > 2000
    assert len(seen) > 30
