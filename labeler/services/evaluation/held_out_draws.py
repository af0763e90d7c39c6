"""Random draws for the label queue, which build the validation and test sets."""

from typing import Any

from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from labeler.models import Image, Project, QueueItem, Reason, Skip, Split
from labeler.models.labels import EVERY_ORIGIN, SCORING
from labeler.services.common import random_order
from labeler.services.labelling import queue
from station.errors import Refusal

MOST_QUEUED = 10_000


def undrawn(project: Project, split: str) -> QuerySet[Image]:
    """The split's images that could score but lack a blind label."""
    skipped = Skip.objects.active().filter(image=OuterRef("pk"))
    images = project.images.filter(~Exists(skipped), split=split, group__scores=True)
    return images.exclude(origin__in=SCORING)


def next_undrawn(project: Project, split: str, count: int, *columns: str) -> list[tuple[Any, ...]]:
    """In the project's random order."""
    origins = [origin for origin in EVERY_ORIGIN if origin not in SCORING]
    return random_order.first(undrawn(project, split), count, *columns, origins=origins)


def waiting(project: Project) -> QuerySet[QueueItem]:
    return project.queue_items.filter(reason=Reason.TEST, answer=None).exclude(image__origin__in=SCORING)


@transaction.atomic
def enqueue(*, project: Project, count: int, split: str = Split.TEST) -> None:
    """See that the split's next `count` random draws are in the label queue."""
    if not 1 <= count <= MOST_QUEUED:
        raise Refusal(f"Ask for 1 to {MOST_QUEUED:,} labels.")
    image_ids = [pk for (pk,) in next_undrawn(project, split, count, "pk")]
    if not image_ids:
        raise Refusal(f"Every {split} image that can score has a blind label. Import more clips to get more.")
    queue.add(project=project, image_ids=image_ids, reason=Reason.TEST)


def withdraw(*, project: Project) -> None:
    waiting(project).delete()
