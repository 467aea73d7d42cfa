import pytest

from tests.support.served import mariadb_database
from tests.support.store_contract import StoreContract


class TestMariaDb(StoreContract):
    @pytest.fixture
    def url(self, lab):
        with mariadb_database(lab) as url:
            yield url
