"""What a grid shows of each image, and pages of those."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from labeler.models.images import Image
from labeler.models.projects import ImageClass, Project
from labeler.services.common import id_arrays
from labeler.services.projects import classes
from labeler.services.suggestions import suggestions

Tile = dict[str, Any]


class Cursor(NamedTuple):
    """The last row of a page. Unlike an offset, it holds its place while earlier rows are decided and drop out."""

    value: float
    image_id: int


class Page(NamedTuple):
    tiles: list[Tile]
    cursor: Cursor | None  # None on the last page.
    total: int | None  # Counted for the first page alone.


def describe(project: Project, image_ids: Sequence[int]) -> list[Tile]:
    """A tile for each of these images that is the project's, in the same order."""
    named = {pk: class_summary(image_class) for pk, image_class in classes.by_id(project).items()}
    suggested = {
        image_id: {"suggested": named[class_id], "confidence": confidence}
        for image_id, (class_id, confidence) in suggestions.pending(project, among=image_ids).by_image().items()
    }
    # The project is checked here: given it as a filter, SQLite walks the project's index and not the ids.
    rows = Image.objects.filter(pk__in=image_ids).values(
        "id", "path", "width", "height", "frame", "origin", "project", "image_class"
    )
    tiles: dict[int, Tile] = {}
    for row in rows:
        tile: Tile = dict(row)
        if tile.pop("project") == project.pk:
            tile["label"] = named.get(tile.pop("image_class"))
            tiles[row["id"]] = tile | suggested.get(row["id"], {"suggested": None, "confidence": None})
    return [tiles[pk] for pk in image_ids if pk in tiles]


def class_summary(image_class: ImageClass) -> dict[str, Any]:
    return {"id": image_class.pk, "name": image_class.name, "colour": image_class.colour}


def page(
    project: Project, rows: QuerySet[Any], *, order: str, image: str = "pk", after: Cursor | None, count: int
) -> Page:
    """The rows that follow the cursor, sorted by the numeric field `order` (`-` reverses it) and then by image."""
    field = order.removeprefix("-")
    total = None if after else rows.count()
    if after:
        beyond = "lt" if order.startswith("-") else "gt"
        reached = Q(**{f"{field}__{beyond}e": after.value})
        rows = rows.filter(reached, Q(**{f"{field}__{beyond}": after.value}) | Q(**{f"{image}__gt": after.image_id}))
    places = [Cursor(*row) for row in rows.order_by(order, image).values_list(field, image)[: count + 1]]
    return page_at(project, places, count=count, total=total)


def page_of(
    project: Project,
    image_ids: NDArray[np.int64],
    values: NDArray[Any],
    *,
    descending: bool,
    after: Cursor | None,
    count: int,
) -> Page:
    """As `page`, for images and their values in any order. Only those that can be on the page are sorted."""
    total, sign = None if after else len(image_ids), -1 if descending else 1
    keys = -values if descending else values
    if after:
        later = (keys > sign * after.value) | ((keys == sign * after.value) & (image_ids > after.image_id))
        image_ids, keys = image_ids[later], keys[later]
    rows = id_arrays.first(image_ids, keys, count + 1)
    places = list(map(Cursor, (sign * keys[rows]).tolist(), image_ids[rows].tolist()))
    return page_at(project, places, count=count, total=total)


def page_at(project: Project, places: Sequence[Cursor], *, count: int, total: int | None) -> Page:
    """The first `count` of these places. Any beyond them show that there is another page."""
    tiles = describe(project, [place.image_id for place in places[:count]])
    return Page(tiles, places[count - 1] if len(places) > count else None, total)
