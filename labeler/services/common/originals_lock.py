"""Projects share image files, so an import could reuse a file just as a deletion frees it. This lock parts the two."""

from django.db import connection

from labeler.db import sql


def hold(*, freeing: bool = False) -> None:
    """Held until the transaction ends. On SQLite every transaction has the whole database already."""
    if connection.vendor == "postgresql":
        sql.run(f"SELECT pg_advisory_xact_lock{'' if freeing else '_shared'}(%s)", [sql.ORIGINALS_LOCK])
