"""What the ORM cannot say, or says too slowly: building a keystroke's statement there costs ten times its work."""

from collections.abc import Sequence, Sized
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from django.db import connection, models
from django.db.models.lookups import Exact

Row = TypeVar("Row", bound=models.Model)

LARGEST_ID = 2**63 - 1
MIGRATION_LOCK, ORIGINALS_LOCK = 0x706C756D00, 0x706C756D01  # PostgreSQL's advisory locks: any two distinct numbers.


def run(statement: str, values: Sequence[Any] = ()) -> list[tuple[Any, ...]]:
    """The statement's rows, if it has any."""
    with connection.cursor() as cursor:
        adapt = cursor.db.ops.adapt_datetimefield_value
        cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
        return list(cursor.fetchall()) if cursor.description else []


def blobs(statement: str, values: Sequence[Any]) -> list[bytes]:
    """A column of large binary values. Django's own cursor has PostgreSQL send them as hexadecimal text."""
    if connection.vendor == "sqlite":
        return [data for (data,) in run(statement, values)]
    import psycopg  # An optional dependency.

    with connection.cursor(), connection.wrap_database_errors, psycopg.Cursor(connection.connection) as cursor:
        return [data for (data,) in cursor.execute(statement.encode(), values, binary=True, prepare=False)]


def placeholders(values: Sized) -> str:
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
