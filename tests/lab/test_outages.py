"""What the real services answer when a cell is down or a credential is withdrawn."""

from contextlib import ExitStack, contextmanager

import pytest
from sqlalchemy import create_engine

from tests.support.served import mariadb_server
from trimtab.cloud.acting.real_cloud import RealCloud
from trimtab.cloud.client.connection import connect
from trimtab.cloud.reading.reader import read_cloud
from trimtab.errors import CloudError


@pytest.fixture(scope="module")
def guest(lab):
    guest = lab.boot("moved", "compute-1")
    lab.live_migrate(guest, "compute-2")
    return guest


@contextmanager
def cell_down(lab):
    """The cell's tables answer as a Galera node does that has lost its cluster."""
    engine = create_engine(f"{mariadb_server(lab)}/nova")
    tables = ("instances", "services", "compute_nodes", "migrations")
    with engine.connect() as connection, ExitStack() as undo:
        run = connection.exec_driver_sql
        run(
            "CREATE FUNCTION down() RETURNS INT DETERMINISTIC "
            "BEGIN SIGNAL SQLSTATE '08S01' SET MYSQL_ERRNO = 1047; RETURN 1; END"
        )
        undo.callback(run, "DROP FUNCTION down")
        for table in tables:
            run(f"RENAME TABLE {table} TO {table}_away")
            undo.callback(run, f"RENAME TABLE {table}_away TO {table}")
            run(f"CREATE VIEW {table} AS SELECT * FROM {table}_away WHERE down()")
            undo.callback(run, f"DROP VIEW {table}")
        yield
    engine.dispose()


def test_no_read_takes_a_cell_that_is_down_for_an_empty_one(lab, guest):
    connection = connect("lab", retry_waits=())
    cloud, before = RealCloud(connection), read_cloud(connection)
    reads = [
        lambda: read_cloud(connection),
        lambda: read_cloud(connection, previous=before),
        lambda: cloud.part([guest], ["compute-1", "compute-2"]),
        lambda: cloud.guest(guest),
        lambda: cloud.service("compute-2"),
        lambda: cloud.migrations_of(guest),
        cloud.migrations_in_flight,
        cloud.outline,
    ]
    with cell_down(lab):
        assert lab.migrations(guest) == []
        assert lab.compute.get("/servers?all_tenants=1&host=compute-2").json()["servers"] == []
        for read in reads:
            with pytest.raises(CloudError, match=r"the cell of .* is down|500.*DBConnectionError"):
                read()
    assert [record.status for record in cloud.migrations_of(guest)] == ["completed"]


def test_a_withdrawn_credential_is_not_a_deleted_guest(lab, guest, monkeypatch):
    path = f"/users/{lab.user_id}/application_credentials"
    made = lab.keystone.post(path, json={"application_credential": {"name": "withdrawn"}})
    credential = made.json()["application_credential"]
    try:
        monkeypatch.setenv("OS_AUTH_URL", lab.variables["OS_AUTH_URL"])
        monkeypatch.setenv("OS_AUTH_TYPE", "v3applicationcredential")
        for field in ("id", "secret"):
            monkeypatch.setenv(f"OS_APPLICATION_CREDENTIAL_{field.upper()}", credential[field])
        connection = connect(None)
        cloud = RealCloud(connection)
        assert cloud.guest(guest).host == "compute-2"
    finally:
        lab.keystone.delete(f"{path}/{credential['id']}")
    connection.session.invalidate()  # As when the token expires.
    with pytest.raises(CloudError, match="renewing the token at Keystone failed with HTTP 404"):
        cloud.guest(guest)
