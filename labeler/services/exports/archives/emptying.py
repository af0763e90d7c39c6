"""A project's rows in batches, in an order in which they can be deleted."""

from collections.abc import Iterator
from typing import Any

from django.db.models import QuerySet

from labeler.models import ImageClass, Project
from labeler.services.exports.archives.tables import CARRIED

ROWS_TOGETHER = 500


def batches(project: Project) -> Iterator[tuple[float, QuerySet[Any]]]:
    """(Progress from 0 to 1, rows). Delete a batch before taking the next: all at once would fill the memory."""
    # Each table before those that it refers to. The classes and the small tables go with the project's own row.
    tables = [table for table in reversed(CARRIED) if table.model is not ImageClass]
    for done, table in enumerate(tables):
        rows = table.rows_of(project).order_by()
        while batch := list(rows.values_list("pk", flat=True)[:ROWS_TOGETHER]):
            yield done / len(tables), table.model._default_manager.filter(pk__in=batch)
