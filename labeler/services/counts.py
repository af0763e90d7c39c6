"""A project in numbers, counted afresh each time."""

from collections import Counter
from typing import Any, NamedTuple

from django.db.models import Count

from labeler.models.jobs import PENDING
from labeler.models.labels import UNLABELLED, Origin
from labeler.models.projects import ImageClass, Project
from labeler.services import suggestions, vectors


class ClassCounts(NamedTuple):
    image_class: ImageClass
    origins: dict[str, int]

    @property
    def total(self) -> int:
        return sum(self.origins.values())


class ErrorEstimate(NamedTuple):
    labels: int
    error: float  # Among the suggestions of that moment.


def by_origin_and_class(project: Project) -> Counter[tuple[str, int | None]]:
    """Images by (origin, class id). Those with no label are under (UNLABELLED, None)."""
    rows = project.images.values_list("origin", "image_class").annotate(images=Count("*")).order_by()
    return Counter({(origin, class_id): images for origin, class_id, images in rows})


def summary(project: Project) -> dict[str, Any]:
    # Jobs first: once none is pending, the counts that follow hold all of their work.
    jobs_pending = project.jobs.filter(status__in=PENDING).count()
    counts = by_origin_and_class(project)
    return {
        "images": counts.total(),
        "embedded": vectors.embedded_count(project),
        "labelled": counts.total() - counts[UNLABELLED, None],
        "suggested": len(suggestions.pending(project)),
        "jobs_pending": jobs_pending,
    }


def by_class(project: Project, counts: Counter[tuple[str, int | None]]) -> list[ClassCounts]:
    """`counts` are those of `by_origin_and_class`."""
    return [
        ClassCounts(image_class, {origin: counts[origin, image_class.pk] for origin in Origin.values})
        for image_class in project.classes
    ]


def error_history(project: Project) -> list[ErrorEstimate]:
    """The last estimate at each count of labels. What a later undo has overtaken is dropped."""
    history: list[ErrorEstimate] = []
    estimates = project.snapshots.exclude(estimated_error=None).order_by("pk")
    for labels, error in estimates.values_list("label_count", "estimated_error"):
        while history and history[-1].labels >= labels:
            history.pop()
        history.append(ErrorEstimate(labels, error or 0))
    return history
