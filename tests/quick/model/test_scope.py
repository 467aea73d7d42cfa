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
