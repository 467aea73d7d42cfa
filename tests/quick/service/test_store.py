import pytest

from tests.support.store_contract import StoreContract
from trimtab.errors import InputError
from trimtab.service.store.database import Store


class TestSqlite(StoreContract):
    @pytest.fixture
    def url(self, tmp_path):
        return f"sqlite:///{tmp_path}/trimtab.db"


@pytest.mark.parametrize(
    "url", ["hunter2", "postgresql://a:hunter2@db/x", "mysql://a:hunter2@db:x/y", "sqlite:///here"]
)
def test_an_unusable_url_is_refused_without_its_password(url):
    with pytest.raises(InputError, match="connection must look like") as refusal:
        Store(url)
    assert "hunter2" not in str(refusal.value)
