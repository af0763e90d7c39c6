"""Plain SQL, for the few statements that every keystroke runs: building one in the ORM costs ten times its work."""

from collections.abc import Iterator, Sequence, Sized
from contextlib import contextmanager
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models.lookups import Exact

Row = TypeVar("Row", bound=models.Model)


def run(statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    """The statement's rows, if it has any."""
    with connection.cursor() as cursor:
        adapt = cursor.db.ops.adapt_datetimefield_value
        cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
        return list(cursor.fetchall()) if cursor.description else []


def blobs(statement: str, values: Sequence[Any]) -> list[bytes]:
    """Its one column, for megabytes. Django's own cursor has PostgreSQL send them as hexadecimal text."""
    if connection.vendor == "sqlite":
        return [data for (data,) in run(statement, values)]
    import psycopg  # It is an extra.

    with connection.cursor(), connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return [data for (data,) in cursor.execute(statement.encode(), values, binary=True, prepare=False)]


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))


def select(model: type[Row], where: str, values: Sequence[Any]) -> list[Row]:
    """Whole instances. `where` is all that follows the word WHERE."""
    head, names, conversions = _layout(model)
    instances = []
    for row in map(list, run(f"{head} WHERE {where}", values)):
        for index, column, convert in conversions:
            row[index] = convert(row[index], column, connection)
        instances.append(model.from_db(connection.alias, names, row))
    return instances


def unindexed(column: str, value: int | models.OuterRef) -> models.Q:
    """Equality, for a column that so many rows share that SQLite should not start from its index."""
    return models.Q(Exact(models.ExpressionWrapper(models.F(column) + 0, models.BigIntegerField()), value))


@contextmanager
def unsynced() -> Iterator[None]:
    """For a transaction that a power cut may take back. On SQLite it then holds the write lock without the disk."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    run("PRAGMA synchronous=NORMAL")
    try:
        yield
    finally:
        run("PRAGMA synchronous=FULL")


@contextmanager
def one_moment() -> Iterator[None]:
    """Every table as it stood at one time, while people go on labelling. `atomic` would take SQLite's write lock."""
    if connection.in_atomic_block:
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("BEGIN DEFERRED" if connection.vendor == "sqlite" else "BEGIN ISOLATION LEVEL REPEATABLE READ")
        try:
            yield
        finally:
            cursor.execute("ROLLBACK")


@cache
def _layout(model: type[models.Model]) -> tuple[str, list[str], list[tuple[int, Any, Any]]]:
    table, fields, quote = model._meta.db_table, model._meta.concrete_fields, connection.ops.quote_name
    conversions = [
        (index, column, convert)
        for index, column in enumerate(field.get_col(table) for field in fields)
        for convert in (*connection.ops.get_db_converters(column), *column.get_db_converters(connection))
    ]
    head = f"SELECT {', '.join(quote(str(field.column)) for field in fields)} FROM {quote(table)}"
    return head, [field.attname for field in fields], conversions
