"""What a grid shows of each image, and pages of those."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from django.db.models import Q, QuerySet
from numpy.typing import NDArray

from labeler.models import ImageClass, Project
from labeler.services.common import id_arrays
from labeler.services.labelling import current_labels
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

    @property
    def image_ids(self) -> list[int]:
        return [tile["id"] for tile in self.tiles]

    def with_field(self, name: str, by_image: Mapping[int, Any]) -> "Page":
        """A tile with no value drops out: its image has been decided since the page was read."""
        kept = [tile | {name: by_image[tile["id"]]} for tile in self.tiles if tile["id"] in by_image]
        return self._replace(tiles=kept)


def describe(project: Project, image_ids: Sequence[int]) -> list[Tile]:
    """A tile for each of these images that is the project's, in the same order."""
    named = class_summaries(project)
    suggested = {
        image_id: {"suggested": named[class_id], "confidence": confidence}
        for image_id, (class_id, confidence) in suggestions.pending(project, among=image_ids).by_image().items()
    }
    columns = ("id", "path", "width", "height", "frame", "origin", "image_class")
    tiles: dict[int, Tile] = {}
    for row in current_labels.images_of(project).filter(pk__in=image_ids).values(*columns):
        tile: Tile = dict(row)
        tile["label"] = named.get(tile.pop("image_class"))
        tiles[tile["id"]] = tile | suggested.get(tile["id"], {"suggested": None, "confidence": None})
    return [tiles[pk] for pk in image_ids if pk in tiles]


def class_summary(image_class: ImageClass) -> dict[str, Any]:
    return {"id": image_class.pk, "name": image_class.name, "colour": image_class.colour}


def class_summaries(project: Project) -> dict[int, dict[str, Any]]:
    """By every id that the project's classes have had."""
    return {pk: class_summary(image_class) for pk, image_class in classes.by_id(project).items()}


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
    cursors = [Cursor(*row) for row in rows.order_by(order, image).values_list(field, image)[: count + 1]]
    return _page_at(project, cursors, count=count, total=total)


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
    cursors = list(map(Cursor, (sign * keys[rows]).tolist(), image_ids[rows].tolist()))
    return _page_at(project, cursors, count=count, total=total)


def _page_at(project: Project, cursors: Sequence[Cursor], *, count: int, total: int | None) -> Page:
    """The tiles at the first `count` cursors. Any beyond them show that there is another page."""
    tiles = describe(project, [cursor.image_id for cursor in cursors[:count]])
    return Page(tiles, cursors[count - 1] if len(cursors) > count else None, total)
