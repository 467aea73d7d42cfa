from uuid import UUID

import pytest

from tests.support.clouds import Cloud
from trimtab.model.cluster import Cluster
from trimtab.model.scope import Scope, Selection


@pytest.mark.parametrize("name", [str(UUID(int=7)), UUID(int=7).hex])
def test_a_guest_is_excluded_by_a_name_that_looks_like_an_id(name):
    cloud = Cloud("A").guest("g", "A")
    cloud.data["instances"][0]["name"] = name
    cluster = Cluster(cloud.snapshot())
    selection = Selection(Scope(exclude_instances=(name,)), cluster)
    assert (selection.excludes(cluster.instances["g"]), selection.warnings) == (True, [])


@pytest.mark.parametrize(
    ("pair", "matches"),
    [(("tier", "GOLD"), True), (("teir", "gold"), False), (("tier", "gold."), False)],
)
def test_metadata_that_protects_nobody_is_named(pair, matches):
    cluster = Cluster(Cloud("A").guest("g", "A", metadata={"tier": "gold"}).snapshot())
    selection = Selection(Scope(exclude_metadata=(pair,)), cluster)
    warning = f"The scope excludes metadata {'='.join(pair)}, which no guest has."
    assert selection.excludes(cluster.instances["g"]) == matches
    assert selection.warnings == ([] if matches else [warning])
