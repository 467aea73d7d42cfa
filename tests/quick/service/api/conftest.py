import shutil

import pytest

from tests.support.stored_records import Api
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade


@pytest.fixture(scope="session")
def _one_api(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    store = Store(f"sqlite:///{folder}/used.db")
    upgrade(store)
    store.close()
    shutil.copy(folder / "used.db", folder / "empty.db")
    return Api(store), folder


@pytest.fixture
def api(_one_api):
    """Over an empty database."""
    api, folder = _one_api
    shutil.copy(folder / "empty.db", folder / "used.db")
    yield api
    api.store.close()
