import shutil
from contextlib import closing

import pytest

from tests.support.clouds import Cloud
from tests.support.dashboards import FakeKeystone, Visitor
from tests.support.engines import Service
from trimtab.config.settings import Settings
from trimtab.service.dashboard.app import create_service
from trimtab.service.store.database import Store
from trimtab.service.store.schema import upgrade


@pytest.fixture(scope="session")
def _keystone():
    with FakeKeystone().serving() as keystone:
        yield keystone


@pytest.fixture
def keystone(_keystone):
    _keystone.tokens, _keystone.is_away = {}, False
    return _keystone


@pytest.fixture(scope="session")
def _store(tmp_path_factory):
    """One file that each test overwrites, so that one application serves them all."""
    folder = tmp_path_factory.mktemp("dashboard")
    with closing(Store(f"sqlite:///{folder}/used.db")) as store:
        upgrade(store)
    shutil.copy(folder / "used.db", folder / "empty.db")
    return store, folder


@pytest.fixture(scope="session")
def app_with(_store, _keystone):
    def app(**sections):
        login = {"auth_type": "password", "auth_url": _keystone.url}
        login |= {"user_id": "trimtab", "password": "unused"}
        return create_service(Settings(keystone_authtoken=login, **sections), _store[0])

    return app


@pytest.fixture(scope="session")
def app(app_with):
    return app_with()


@pytest.fixture
def cloud():
    """Host a is at 50%, and needs two moves to reach the usual threshold of 25."""
    cloud = Cloud("a", "b", "c").host("off", status="disabled").aggregate("fast", "a", "b")
    for number in range(1, 5):
        cloud.guest(f"a{number}", "a", cores=2)
    return cloud


@pytest.fixture
def serve(cloud, _store, keystone):
    store, folder = _store
    made = []

    def serve():
        made.append(Service(cloud, folder / "empty.db", folder / "used.db"))
        return made[0]

    yield serve
    made[0].store.close()
    store.close()


@pytest.fixture
def service(serve):
    return serve()


@pytest.fixture
def logged_in(app):
    def logged_in(user, app=app, **fields):
        visitor = Visitor(app)
        assert visitor.log_in(user, **fields).status == 303
        return visitor

    return logged_in


@pytest.fixture
def admin(service, logged_in):
    return logged_in("admin")
