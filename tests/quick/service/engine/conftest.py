from contextlib import ExitStack, closing

import pytest

from tests.support.clouds import Cloud
from tests.support.engines import Service
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    path = tmp_path_factory.mktemp("engine") / "empty.db"
    with closing(Store(f"sqlite:///{path}")) as store:
        upgrade(store)
    return path


@pytest.fixture
def cloud():
    """Hosts a and c are at 50%, and each needs two moves to reach the usual threshold of 25."""
    cloud = Cloud("a", "b", "c", "d")
    for number in range(1, 5):
        cloud.guest(f"a{number}", "a", cores=2).guest(f"c{number}", "c", cores=2)
    return cloud


@pytest.fixture
def serve(cloud, empty_database, tmp_path):
    with ExitStack() as stack:

        def serve(**sections):
            service = Service(cloud, empty_database, tmp_path / "service.db", **sections)
            stack.callback(service.store.close)
            return service

        yield serve


@pytest.fixture
def service(serve):
    return serve()
