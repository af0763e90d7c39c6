"""Storing labels. Every label, of any origin, goes in through `record`."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q

from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import VOTING, Action, Label, Origin, Skip
from labeler.models.people import Role
from labeler.models.projects import ImageClass, Project
from labeler.models.queue import FURTHER_LOOKS, Ask, Lease
from labeler.services import actions, audits, bulk, current_labels, suggestions


class NewLabel(NamedTuple):
    image_id: int
    image_class_id: int
    origin: str
    opinion: bool = False
    reason: str = ""
    confidence: float | None = None
    author: str = ""


@transaction.atomic(savepoint=False)
def record(*, action: Action, labels: Iterable[NewLabel]) -> None:
    """Append labels. The caller has checked that their images and classes are the project's."""
    for batch in bulk.batches(labels):
        image_ids = [label.image_id for label in batch]
        bulk.insert(Label, ("action_id", *NewLabel._fields), [(action.pk, *label) for label in batch])
        current_labels.settle(image_ids)
        answered = ~Q(reason__in=FURTHER_LOOKS) | Q(reason__in={label.reason for label in batch})
        Ask.objects.filter(answered, image__in=image_ids, answer=None).update(answer=action)
    audits.notice(action=action)
    suggestions.request_refresh(action.project)


@transaction.atomic
def label_image(
    *, project: Project, user: User, role: Role, image_id: int, image_class: ImageClass, key: str = ""
) -> Action:
    """A blind label. An annotator's never replaces another person's: it is kept as a second opinion."""
    action, is_new = actions.begin(project=project, user=user, kind="label", key=key)
    if is_new:
        current_labels.lock([image_id])
        origin, labelled_by = _standing_label(project, image_id)
        reason = _end_lease(user, image_id)
        outranked = origin in VOTING and labelled_by != user.pk and role < Role.REVIEWER
        opinion = outranked or reason in FURTHER_LOOKS
        record(action=action, labels=[NewLabel(image_id, image_class.pk, Origin.HUMAN, opinion, reason)])
    return action


@transaction.atomic
def skip_image(
    *, project: Project, user: User, image_id: int, unsure: bool = False, note: str = "", key: str = ""
) -> Action:
    action, is_new = actions.begin(project=project, user=user, kind="skip", key=key)
    if is_new:
        _standing_label(project, image_id)
        _end_lease(user, image_id)
        Skip.objects.create(action=action, image_id=image_id, unsure=unsure, note=note)
        audits.notice(action=action)
    return action


def _standing_label(project: Project, image_id: int) -> tuple[str, int | None]:
    """The origin of the image's label, and who gave it."""
    try:
        return project.images.values_list("origin", "label__action__user").get(pk=image_id)
    except Image.DoesNotExist:
        raise Refusal(f"This project has no image {image_id}.") from None


def _end_lease(user: User, image_id: int) -> str:
    """Why the person was offered the image, if they were."""
    lease = Lease.objects.filter(image=image_id, user=user).first()
    if lease is None:
        return ""
    lease.delete()
    return lease.reason
