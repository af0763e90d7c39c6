"""Plain SQL, for the few statements that every keystroke runs: building one in the ORM costs ten times its work."""

from collections.abc import Sequence, Sized
from datetime import datetime
from typing import Any

from django.db import connection


def run(statement: str, values: Sequence[Any]) -> list[tuple[Any, ...]]:
    """The statement's rows, if it has any."""
    adapt = connection.ops.adapt_datetimefield_value
    with connection.cursor() as cursor:
        cursor.execute(statement, [adapt(value) if isinstance(value, datetime) else value for value in values])
        return list(cursor.fetchall()) if cursor.description else []


def slots(values: Sized) -> str:
    return ", ".join(["%s"] * len(values))
