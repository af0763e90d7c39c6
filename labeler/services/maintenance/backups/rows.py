"""Tables as lines of JSON that read the same from SQLite and from PostgreSQL."""

import json
from base64 import b64decode
from collections.abc import Callable, Iterator
from datetime import datetime
from itertools import zip_longest
from typing import Any

from django.apps.registry import Apps
from django.db import connection, models, transaction

from labeler.db import sql
from labeler.formats.json_rows import line
from labeler.services.common import bulk

Table = type[models.Model]

LEFT_OUT = ("installation", "worker")  # They describe the server that wrote them.


def tables(apps: Apps) -> list[Table]:
    """Logins and lockouts are not kept."""
    ours = apps.get_app_config("labeler").get_models(include_auto_created=True)
    return [apps.get_model("auth", "User"), *(table for table in ours if table._meta.model_name not in LEFT_OUT)]


def dump(table: Table, columns: list[str] | None = None) -> Iterator[bytes]:
    columns = columns or [column.attname for column in table._meta.concrete_fields]
    yield line(columns)
    yield from map(line, table._default_manager.order_by("pk").values_list(*columns).iterator(_batch_size(table)))


def load(table: Table, lines: Iterator[bytes]) -> None:
    fields = {column.attname: column for column in table._meta.concrete_fields}
    columns = [fields[name] for name in json.loads(next(lines))]
    readers = [(index, read) for index, column in enumerate(columns) if (read := _reader(column))]
    for batch in bulk.batches(map(json.loads, lines), _batch_size(table)):
        for index, read in readers:
            for row in batch:
                row[index] = None if row[index] is None else read(row[index])
        bulk.insert(table, [str(column.column) for column in columns], batch)


def first_difference(table: Table, lines: Iterator[bytes]) -> int | None:
    """The number of the first row in which the table differs from the lines."""
    stored = dump(table, json.loads(next(lines)))
    next(stored)
    for number, (ours, theirs) in enumerate(zip_longest(stored, lines, fillvalue=b"null"), 1):
        # PostgreSQL keeps JSON with its keys in an order of its own.
        if ours != theirs and json.loads(ours) != json.loads(theirs):
            return number
    return None


def last_id(table: Table) -> int:
    """The highest ever given. A deleted row's id must not return: files and other rows may still hold it."""
    if table._meta.auto_field is None:
        return 0
    if connection.vendor == "sqlite":
        found = sql.run("SELECT seq FROM sqlite_sequence WHERE name = %s", [table._meta.db_table])
    else:
        found = sql.run("SELECT pg_sequence_last_value(pg_get_serial_sequence(%s, 'id'))", [table._meta.db_table])
    return int((found and found[0][0]) or 0)


def set_last_id(table: Table, value: int) -> None:
    if connection.vendor == "sqlite":
        sql.run("DELETE FROM sqlite_sequence WHERE name = %s", [table._meta.db_table])
        sql.run("INSERT INTO sqlite_sequence (name, seq) VALUES (%s, %s)", [table._meta.db_table, value])
    else:
        sql.run("SELECT setval(pg_get_serial_sequence(%s, 'id'), %s)", [table._meta.db_table, value])


def _batch_size(table: Table) -> int:
    """A row with bytes may hold megabytes."""
    return 20 if any(isinstance(column, models.BinaryField) for column in table._meta.concrete_fields) else 2_000


def _reader(column: "models.Field[Any, Any]") -> Callable[[Any], Any] | None:
    """From JSON to what the database takes, where those differ."""
    database = transaction.get_connection()
    if isinstance(column, models.DateTimeField):
        return lambda text: database.ops.adapt_datetimefield_value(datetime.fromisoformat(text))
    if isinstance(column, models.JSONField):
        return lambda value: column.get_db_prep_save(value, database)
    return b64decode if isinstance(column, models.BinaryField) else None
