"""Connect, and run transactions."""

import os
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from sqlalchemy import ColumnElement, Engine, create_engine, event, make_url, select, update
from sqlalchemy.exc import ArgumentError
from sqlalchemy.orm import Session

from trimtab.config.settings import Settings
from trimtab.errors import InputError, TrimtabError
from trimtab.service.store.outbox import Outbox, announce_swap
from trimtab.service.store.tables import Row, UuidRow

AnyRow = TypeVar("AnyRow", bound=Row)
AnyRecord = TypeVar("AnyRecord", bound=UuidRow)
Condition = ColumnElement[bool]

_TIMEOUT = 30  # Seconds to wait for a lock or a reply.
_EXAMPLES = "sqlite:////var/lib/trimtab/trimtab.db or mysql+pymysql://user:password@host/trimtab"


class StoreError(TrimtabError):
    """The database cannot be used now."""

    exit_status = 3


class Store:
    """The service's database.

    Safe to share between threads. The rows that it returns are copies: change them by `swap`.

    A database that is away raises SQLAlchemy's `OperationalError`, and works again once it is back.
    """

    def __init__(self, url: str, outbox: Outbox | None = None) -> None:
        self.engine, self.outbox = _connect(url), outbox
        self.writer = self.engine.execution_options(writes=True)

    def close(self) -> None:
        self.engine.dispose()

    def reading(self) -> Session:
        return Session(self.engine, expire_on_commit=False)

    @contextmanager
    def writing(self) -> Iterator[Session]:
        """All or nothing. Keep it short: on SQLite every other writer waits."""
        with Session(self.writer, expire_on_commit=False) as session, session.begin():
            if self.outbox:
                self.outbox.watch(session)
            yield session

    def add(self, row: AnyRow) -> AnyRow:
        with self.writing() as session:
            session.add(row)
        return row

    def find(self, table: type[AnyRow], *conditions: Condition) -> list[AnyRow]:
        """Oldest first."""
        with self.reading() as session:
            return list(session.scalars(select(table).where(*conditions).order_by(table.id)))

    def get(self, table: type[AnyRecord], uuid: str) -> AnyRecord | None:
        return next(iter(self.find(table, table.uuid == uuid)), None)

    def swap(self, table: type[Row], *conditions: Condition, **values: Any) -> int:
        """`swap`, in a transaction of its own."""
        with self.writing() as session:
            return swap(session, table, *conditions, **values)


def store_of(settings: Settings) -> Store:
    if not settings.database.connection:
        raise InputError(f"the service needs [database] connection, such as {_EXAMPLES}")
    receivers, host = settings.notifications.receivers, settings.host or socket.gethostname()
    return Store(settings.database.connection, Outbox(receivers, host) if receivers else None)


def swap(session: Session, table: type[Row], *conditions: Condition, **values: Any) -> int:
    """Compare and swap: set the values where the conditions hold. Returns how many rows did."""
    announce_swap(session, table, conditions, values)
    statement = update(table).where(*conditions).values(**values)
    return session.connection().execute(statement).rowcount


def _connect(text: str) -> Engine:
    try:
        url = make_url(text)
    except (ArgumentError, ValueError):  # Their messages quote the password.
        raise InputError(f"[database] connection must look like {_EXAMPLES}") from None
    if url.get_backend_name() == "sqlite" and os.path.isabs(url.database or ""):
        engine = create_engine(
            url.set(drivername="sqlite"),
            connect_args={"timeout": _TIMEOUT},
            hide_parameters=True,
            max_overflow=-1,
        )
        event.listen(engine, "connect", _prepare_sqlite)
        event.listen(engine, "begin", _begin_sqlite)
        return engine
    if url.get_backend_name() not in ("mysql", "mariadb") or not url.database:
        raise InputError(f"[database] connection must look like {_EXAMPLES}")
    url = url.set(drivername="mysql+pymysql").difference_update_query(["plugin"])
    engine = create_engine(
        url.update_query_dict({"charset": "utf8mb4"}),
        connect_args={"connect_timeout": 10, "read_timeout": 4 * _TIMEOUT},
        hide_parameters=True,
        isolation_level="READ COMMITTED",
        max_overflow=20,
        pool_pre_ping=True,
        pool_recycle=600,
    )
    event.listen(engine, "connect", _prepare_mariadb)
    return engine


def _prepare_mariadb(connection: Any, _record: Any) -> None:
    if "MariaDB" in connection.get_server_info():  # A frozen process must not keep its locks.
        connection.query("SET SESSION idle_transaction_timeout = 10")


def _prepare_sqlite(connection: Any, _record: Any) -> None:
    connection.isolation_level = None  # `_begin_sqlite` begins transactions, not the driver.
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA foreign_keys = ON")


def _begin_sqlite(connection: Any) -> None:
    # A reader that turns into a writer fails at once if it is overtaken, so writers say so first.
    writes = connection.get_execution_options().get("writes")
    connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")
