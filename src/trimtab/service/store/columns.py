"""Column types that behave the same on SQLite and MariaDB."""

from datetime import UTC, datetime
from typing import Any

import msgspec
from sqlalchemy import BigInteger, DateTime, Dialect, Integer, LargeBinary, Text, TypeDecorator
from sqlalchemy.dialects import mysql

_MYSQL = ("mysql", "mariadb")

Serial = BigInteger().with_variant(Integer(), "sqlite")  # SQLite counts only in an INTEGER.
LongText = Text().with_variant(mysql.LONGTEXT(), *_MYSQL)
Bytes = LargeBinary().with_variant(mysql.MEDIUMBLOB(), *_MYSQL)

TABLE_OPTIONS: dict[str, Any] = {
    "sqlite_autoincrement": True,  # Or a deleted record's id is given to the next.
    **{f"{name}_engine": "InnoDB" for name in _MYSQL},
    **{f"{name}_charset": "utf8mb4" for name in _MYSQL},
    **{f"{name}_collate": "utf8mb4_bin" for name in _MYSQL},
}


def now() -> datetime:
    return datetime.now(UTC)


class UtcDateTime(TypeDecorator[datetime]):
    """A time with a zone, kept in UTC to the microsecond."""

    impl = DateTime().with_variant(mysql.DATETIME(fsp=6), *_MYSQL)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


class Json(TypeDecorator[Any]):
    """A column of JSON. Takes whatever msgspec encodes, and gives lists and dictionaries."""

    impl = LongText
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: Dialect) -> str | None:
        return None if value is None else msgspec.json.encode(value).decode()

    def process_result_value(self, value: str | None, dialect: Dialect) -> Any:
        return None if value is None else msgspec.json.decode(value)
