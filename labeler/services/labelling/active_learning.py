"""The part of the label queue that a refresh fills: active learning's images, with random draws among them."""

from collections.abc import Sequence

from django.db import transaction

from labeler.models import Project, Reason
from labeler.services.labelling import queue

RANDOM_EVERY = 10  # Random draws find what the model is wrongly sure of, and measure it without bias.


@transaction.atomic
def refill(*, project: Project, acquired: Sequence[int], draws: Sequence[int], label_count: int) -> None:
    """Every tenth item stays a random draw when the queue is refilled, however few labels came in between."""
    project.queue_items.filter(reason__in=(Reason.ACTIVE, Reason.RANDOM)).delete()
    if not Project.objects.filter(pk=project.pk, queue_order=Project.QueueOrder.SMART).exists():
        return
    start, end = 0, RANDOM_EVERY - 1 - label_count % RANDOM_EVERY
    for draw in draws:
        if start >= len(acquired):
            break
        queue.add(project=project, image_ids=acquired[start:end], reason=Reason.ACTIVE)
        queue.add(project=project, image_ids=[draw], reason=Reason.RANDOM, rank_as=Reason.ACTIVE)
        start, end = end, end + RANDOM_EVERY - 1
    queue.add(project=project, image_ids=acquired[start:], reason=Reason.ACTIVE)
