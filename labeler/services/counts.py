"""A project in numbers, counted afresh each time."""

from collections import Counter
from typing import Any

from django.db.models import Count

from labeler.models.jobs import PENDING
from labeler.models.labels import UNLABELLED
from labeler.models.projects import Project
from labeler.services import suggestions, vectors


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
        "suggested": suggestions.pending(project).count(),
        "jobs_pending": jobs_pending,
    }
