"""Projects share images' files, so one may be imported just as another's deletion frees it. They take turns here."""

from django.db import connection

from labeler.db import sql

KEY = 0x706C756D01  # Any number that no other advisory lock in the database uses.


def hold(*, freeing: bool = False) -> None:
    """Until the transaction ends. On SQLite every transaction has the whole database already."""
    if connection.vendor == "postgresql":
        sql.run(f"SELECT pg_advisory_xact_lock{'' if freeing else '_shared'}(%s)", [KEY])
