"""The two kinds of transaction that Django's `atomic` does not offer."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from labeler.db import sql


@contextmanager
def unsynced() -> Iterator[None]:
    """For a transaction that a power cut may take back. On SQLite it then holds the write lock without the disk."""
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        yield
        return
    sql.run("PRAGMA synchronous=NORMAL")
    try:
        yield
    finally:
        sql.run("PRAGMA synchronous=FULL")


@contextmanager
def consistent_read() -> Iterator[None]:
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
