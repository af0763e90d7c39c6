"""The first images in a project's random order."""

from collections.abc import Iterable
from heapq import merge
from itertools import islice
from typing import Any

from django.db.models import QuerySet

from labeler.models import Image
from labeler.models.labels import EVERY_ORIGIN


def first(
    images: QuerySet[Image], count: int, *columns: str, origins: Iterable[str] = EVERY_ORIGIN
) -> list[tuple[Any, ...]]:
    """Their `columns`. The index is sorted within each origin, so a single query would sort the whole project."""
    ordered = images.order_by("shuffle").values_list("shuffle", "pk", *columns)
    return [row[2:] for row in islice(merge(*(ordered.filter(origin=origin)[:count] for origin in origins)), count)]
