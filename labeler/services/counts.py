"""A project in numbers, counted afresh each time."""

from collections import Counter
from typing import Any, NamedTuple

from django.db.models import Count

from labeler.models.images import Split
from labeler.models.jobs import PENDING
from labeler.models.labels import LABELLED, UNLABELLED, Origin, in_split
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
    counts: Counter[tuple[str, int | None]] = Counter()
    # With the split, as the index has it, so that nothing is sorted.
    rows = project.images.filter(LABELLED).values_list("origin", "split", "image_class").annotate(images=Count("*"))
    for origin, _, class_id, images in rows:
        counts[origin, class_id] += images
    # Most images have no label, and are counted in half the time that grouping them would take.
    counts[UNLABELLED, None] = max(0, project.images.count() - counts.total())
    return counts


def by_split(project: Project) -> dict[str, int]:
    """Without the splits that have no image."""
    return {split: images for split in Split.values if (images := project.images.filter(in_split(split)).count())}


def summary(project: Project) -> dict[str, Any]:
    return summary_and_counts(project)[0]


def summary_and_counts(project: Project) -> tuple[dict[str, Any], Counter[tuple[str, int | None]]]:
    # Jobs first: once none is pending, the counts that follow hold all of their work.
    jobs_pending = project.jobs.filter(status__in=PENDING).count()
    counts = by_origin_and_class(project)
    return {
        "images": counts.total(),
        "embedded": vectors.embedded_count(project),
        "labelled": counts.total() - counts[UNLABELLED, None],
        "suggested": int(suggestions.with_pending(project)[1].sum()),
        "jobs_pending": jobs_pending,
    }, counts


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
