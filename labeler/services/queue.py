"""Which image a person is shown next."""

from collections.abc import Iterable, Mapping
from datetime import timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Exists, OuterRef, Q, QuerySet
from django.utils import timezone

from labeler.models.images import Image
from labeler.models.labels import UNLABELLED, Skip
from labeler.models.projects import Project
from labeler.models.queue import FURTHER_LOOKS, Ask, Lease, Reason

LEASE_TIME = timedelta(minutes=10)


def ask(
    *,
    project: Project,
    image_ids: Iterable[int],
    reason: Reason,
    not_for: User | None = None,
    rank_as: Reason | None = None,
) -> None:
    """Put images in the queue, in this order, behind all that is as urgent as `rank_as` (by default, `reason`)."""
    urgency = list(Reason).index(rank_as or reason)
    asks = [Ask(project=project, image_id=pk, reason=reason, urgency=urgency, not_for=not_for) for pk in image_ids]
    Ask.objects.bulk_create(
        asks, update_conflicts=True, unique_fields=["image", "reason"], update_fields=["urgency", "not_for", "answer"]
    )


@transaction.atomic
def next_images(*, project: Project, user: User, count: int, resume: bool = False) -> list[Image]:
    """Lease up to `count` images that nobody holds. With `resume`, those that the person holds come first."""
    now = timezone.now()
    mine = project.leases.filter(user=user, expires__gt=now)
    chosen: list[int] = []
    if resume:
        still_open = Q(image__origin=UNLABELLED) | Q(reason__in=FURTHER_LOOKS)
        chosen += mine.filter(still_open).values_list("image", flat=True)[:count]
        mine.filter(image__in=chosen).update(expires=now + LEASE_TIME)
    # Another person can take an image between the look and the lease, so look again until there are enough.
    while len(chosen) < count and (offers := _offers(project, user, count - len(chosen))):
        chosen += lease(project=project, user=user, reasons=offers)
    images = Image.objects.in_bulk(chosen)
    return [images[pk] for pk in chosen]


def lease(*, project: Project, user: User, reasons: Mapping[int, str]) -> list[int]:
    """Take those of the images (id -> why it is offered) that nobody holds, and say which they were."""
    now = timezone.now()
    expires = now + LEASE_TIME
    Lease.objects.filter(image__in=reasons, expires__lte=now).delete()
    Lease.objects.bulk_create(
        [Lease(image_id=pk, project=project, user=user, reason=reasons[pk], expires=expires) for pk in sorted(reasons)],
        ignore_conflicts=True,
    )
    won = set(Lease.objects.filter(image__in=reasons, user=user, expires=expires).values_list("image", flat=True))
    return [pk for pk in reasons if pk in won]


def _offers(project: Project, user: User, count: int) -> dict[int, str]:
    asks = project.asks.filter(Q(image__origin=UNLABELLED) | Q(reason__in=FURTHER_LOOKS), answer=None)
    asks = _free(asks.exclude(not_for=user), user, image="image").order_by("urgency", "pk")
    offers: dict[int, str] = {}
    for image_id, reason in asks.values_list("image", "reason")[:count]:
        offers.setdefault(image_id, reason)
    if offers:
        return offers
    in_file_order = project.queue_order == Project.QueueOrder.FILE
    images = _free(project.images.filter(origin=UNLABELLED), user, image="pk")
    image_ids = images.order_by("pk" if in_file_order else "shuffle").values_list("pk", flat=True)
    return dict.fromkeys(image_ids[:count], Reason.FILE if in_file_order else Reason.RANDOM)


def _free(rows: QuerySet[Any], user: User, *, image: str) -> QuerySet[Any]:
    """Rows whose image nobody holds, that this person has not skipped, and that waits for no reviewer."""
    held = Lease.objects.filter(image=OuterRef(image), expires__gt=timezone.now())
    skipped = Skip.objects.filter(Q(action__user=user) | Q(unsure=True), image=OuterRef(image), action__undone=None)
    return rows.filter(~Exists(held), ~Exists(skipped))
