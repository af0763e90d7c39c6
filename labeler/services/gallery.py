"""Finding images: by what is known of them, or by what they look like."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
from django.db.models import Exists, OuterRef, Q, QuerySet, Subquery

from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import UNLABELLED, Origin
from labeler.models.projects import ImageClass, Project
from labeler.services import likeness, selections, suggestions, tags, tiles

SUGGESTED, NO_LABEL = "suggested", "unlabelled"  # Beside the origins of labels.
ORIGINS = (*Origin.values, SUGGESTED, NO_LABEL)
ORDERS = {"file": "pk", "recent": "-label_id", "least_confident": "confidence", "most_confident": "-confidence"}


@dataclass(frozen=True)
class Filters:
    image_class: ImageClass | None = None  # Of the label or, where there is none, of the suggestion.
    origin: str = ""
    tag: str = ""
    person: str = ""
    group: str = ""
    split: str = ""
    path: str = ""
    least_confidence: float | None = None
    most_confidence: float | None = None
    like: int | None = None
    order: str = "file"


def matching(project: Project, filters: Filters) -> QuerySet[Image]:
    pending = suggestions.pending(project).filter(image=OuterRef("pk"))
    wanted: dict[str, Any] = {
        "origin": {NO_LABEL: UNLABELLED, SUGGESTED: UNLABELLED, "": None}.get(filters.origin, filters.origin),
        "label__action__user__username": filters.person or None,
        "group__name": filters.group or None,
        "split": filters.split or None,
        "path__icontains": unicodedata.normalize("NFC", filters.path) or None,
        "confidence__gte": filters.least_confidence,
        "confidence__lte": filters.most_confidence,
    }
    images: QuerySet[Image] = project.images.alias(confidence=Subquery(pending.values("confidence"))).filter(
        **{name: value for name, value in wanted.items() if value is not None}
    )
    if filters.tag:
        tag = tags.find(project, filters.tag)
        images = images.filter(tags=tag) if tag else images.none()
    if filters.image_class:
        suggested_as = Exists(pending.filter(image_class=filters.image_class))
        images = images.filter(Q(image_class=filters.image_class) | suggested_as)
    if filters.origin == SUGGESTED:
        images = images.filter(Exists(pending))
    return images


def page(project: Project, filters: Filters, *, after: tiles.Cursor | None, count: int) -> tiles.Page:
    if filters.like:
        return _page_by_likeness(project, filters, after=after, count=count)
    return tiles.page(project, _sortable(project, filters), order=ORDERS[filters.order], after=after, count=count)


def all_ids(project: Project, filters: Filters) -> list[int]:
    """Every image that the pages would hold, to be selected at once."""
    most = selections.MOST_IMAGES
    if filters.like:
        ids: list[int] = _alike(project, filters).image_ids[: most + 1].tolist()
    else:
        ids = list(_sortable(project, filters).values_list("pk", flat=True)[: most + 1])
    if len(ids) > most:
        raise Refusal(f"At most {most:,} images can be selected at once. Narrow the filters.")
    return ids


def _sortable(project: Project, filters: Filters) -> QuerySet[Image]:
    """An order lists only the images that have its field: a label, or a suggestion's confidence."""
    images, field = matching(project, filters), ORDERS[filters.order].removeprefix("-")
    if field == "confidence":
        pending = suggestions.pending(project).filter(image=OuterRef("pk"))
        images = images.annotate(confidence=Subquery(pending.values("confidence")))
    return images.filter(**{f"{field}__isnull": False})


def _alike(project: Project, filters: Filters) -> likeness.Ranking:
    assert filters.like
    ranking = likeness.ranking(project, filters.like)
    if filters == Filters(like=filters.like, order=filters.order):
        return ranking
    allowed = np.fromiter(matching(project, filters).values_list("pk", flat=True).iterator(), np.int64)
    passing = np.isin(ranking.image_ids, allowed)
    return likeness.Ranking(ranking.image_ids[passing], ranking.cosines[passing])


def _page_by_likeness(project: Project, filters: Filters, *, after: tiles.Cursor | None, count: int) -> tiles.Page:
    ids, cosines = _alike(project, filters)
    total = None if after else len(ids)
    if after:
        later = (cosines < after.value) | ((cosines == after.value) & (ids > after.image_id))
        ids, cosines = ids[later], cosines[later]
    places = list(map(tiles.Cursor, cosines[: count + 1].tolist(), ids[: count + 1].tolist()))
    found = tiles.page_at(project, places, count=count, total=total)
    cosine_of = {place.image_id: place.value for place in places}
    return found._replace(tiles=[tile | {"cosine": cosine_of[tile["id"]]} for tile in found.tiles])
