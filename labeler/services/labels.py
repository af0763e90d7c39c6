"""Storing labels. Every label, of any origin, goes in through `record`."""

from collections.abc import Iterable
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction

from labeler import sql
from labeler.errors import Refusal
from labeler.models.examples import Example
from labeler.models.labels import SCORING, VOTING, Action, Label, Origin, Skip
from labeler.models.people import Role
from labeler.models.projects import ImageClass, Project
from labeler.models.queue import FURTHER_LOOKS, Reason
from labeler.services import actions, audits, bulk, classes, current_labels, queue, suggestions

SHARE_STEPS = 10_000

MERGED = "SELECT id, merged_into_id FROM labeler_imageclass WHERE project_id = %s AND merged_into_id IS NOT NULL"
# A further look is answered only by the label that it asked for, and a test draw only by one that can score.
ANSWER = """
    UPDATE labeler_ask SET answer_id = %s
    WHERE image_id IN ({}) AND COALESCE(answer_id, 0) = 0 AND EXISTS (
        SELECT 1 FROM labeler_label AS label
        WHERE label.image_id = labeler_ask.image_id AND label.action_id + 0 = %s
        AND (labeler_ask.reason NOT IN ('second_look', 'second_opinion') OR label.reason = labeler_ask.reason)
        AND (labeler_ask.reason <> 'test' OR label.origin IN ('human', 'imported'))
    )
"""
STANDING = """
    SELECT image.origin, act.user_id, image.shuffle
    FROM labeler_image AS image
    LEFT JOIN labeler_label AS label ON label.id = image.label_id
    LEFT JOIN labeler_action AS act ON act.id = label.action_id
    WHERE image.id = %s AND image.project_id = %s
"""


class NewLabel(NamedTuple):
    image_id: int
    image_class_id: int
    origin: str
    opinion: bool = False
    reason: str = ""
    confidence: float | None = None
    author: str = ""


class Standing(NamedTuple):
    origin: str
    labelled_by: int | None
    shuffle: int


@transaction.atomic(savepoint=False)
def record(*, action: Action, labels: Iterable[NewLabel]) -> None:
    """Append labels. The caller has checked that their images and classes are the project's."""
    # A class may have been merged since the caller looked.
    merged: dict[int, int] = {old: new for old, new in sql.run(MERGED, [action.project_id])}  # noqa: C416
    for batch in bulk.batches(labels):
        if merged and any(merged.get(label.image_class_id) == label.image_class_id for label in batch):
            raise Refusal(classes.WITHDRAWN)
        image_ids = [label.image_id for label in batch]
        rows = [(action.pk, pk, merged.get(class_id, class_id), *rest) for pk, class_id, *rest in batch]
        bulk.insert(Label, ("action_id", *NewLabel._fields), rows)
        current_labels.settle(image_ids)
        sql.run(ANSWER.format(sql.slots(image_ids)), [action.pk, *image_ids, action.pk])
    audits.notice(action=action)
    suggestions.request_refresh(action.project)


@transaction.atomic
def label_image(
    *, project: Project, user: User, role: Role, image_id: int, image_class: ImageClass, key: str = ""
) -> Action:
    """A blind label. An annotator's never replaces another person's: it is kept as a second opinion."""
    action, is_new = actions.begin(project=project, user=user, kind=actions.LABEL, key=key)
    if is_new:
        before = standing(project, image_id)
        reason = queue.end_lease(user=user, image_id=image_id)
        # A test draw is asked for in order to replace a label that cannot score.
        protected = before.origin in (SCORING if reason == Reason.TEST else VOTING)
        outranked = protected and before.labelled_by != user.pk and role < Role.REVIEWER
        opinion = outranked or reason in FURTHER_LOOKS
        record(action=action, labels=[NewLabel(image_id, image_class.pk, Origin.HUMAN, opinion, reason)])
        if before.origin not in VOTING and reason != Reason.AUDIT:  # An audit orders its own second looks.
            _draw_second_opinion(project, user, image_id, before.shuffle)
    return action


@transaction.atomic
def skip_image(
    *, project: Project, user: User, image_id: int, unsure: bool = False, note: str = "", key: str = ""
) -> Action:
    action, is_new = actions.begin(project=project, user=user, kind=actions.SKIP, key=key)
    if is_new:
        standing(project, image_id)
        reason = queue.end_lease(user=user, image_id=image_id)
        Skip.objects.create(action=action, image_id=image_id, unsure=unsure, note=note, reason=reason)
        audits.notice(action=action)
    return action


def standing(project: Project, image_id: int) -> Standing:
    """Lock the image, and say what label it has. Another project's image is refused."""
    current_labels.lock([image_id])
    if rows := sql.run(STANDING, [image_id, project.pk]):
        return Standing(*rows[0])
    raise Refusal(f"This project has no image {image_id}.")


def _draw_second_opinion(project: Project, user: User, image_id: int, shuffle: int) -> None:
    # By the image's own random number, so that labelling it again does not throw the dice again.
    drawn = shuffle % SHARE_STEPS < project.second_opinion_share * SHARE_STEPS
    if drawn and not Example.objects.filter(image=image_id).exists():
        queue.ask(project=project, image_ids=[image_id], reason=Reason.SECOND_OPINION, not_for=user)
