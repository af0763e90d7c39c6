"""Many rows at once, without the cost of a model instance for each."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar

from django.db import connection, models

from labeler.db import sql

Item = TypeVar("Item")

BATCH = 5_000  # SQLite takes 32,766 variables a statement.


def batches(items: Iterable[Item], size: int = BATCH) -> Iterator[list[Item]]:
    remaining = iter(items)
    while batch := list(islice(remaining, size)):
        yield batch


def insert(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Insert rows of plain values, which must cover every column that cannot be null. Call it in a transaction."""
    quote = connection.ops.quote_name
    names, slots = ", ".join(map(quote, columns)), sql.placeholders(columns)
    with connection.cursor() as cursor:
        for batch in batches(rows):
            cursor.executemany(f"INSERT INTO {quote(model._meta.db_table)} ({names}) VALUES ({slots})", batch)
