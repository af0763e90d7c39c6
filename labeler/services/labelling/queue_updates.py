"""What storing and undoing a decision does to the queue."""

from labeler.db import sql
from labeler.models import Action, QueueItem, Reason, Rejection
from labeler.models.labels import KEYSTROKES, UNLABELLED
from labeler.services.common import bulk
from labeler.services.labelling import queue

# A further annotation's item is answered only by a label given for it, and a test draw only by a label that can score.
ANSWER = """
    UPDATE labeler_queueitem SET answer_id = %s
    WHERE image_id IN ({}) AND COALESCE(answer_id, 0) = 0 AND EXISTS (
        SELECT 1 FROM labeler_label AS label
        WHERE label.image_id = labeler_queueitem.image_id AND label.action_id + 0 = %s
        AND (labeler_queueitem.reason NOT IN ('second_look', 'second_opinion')
            OR label.reason = labeler_queueitem.reason)
        AND (labeler_queueitem.reason <> 'test' OR label.origin IN ('human', 'imported'))
    )
"""


def answer(action: Action, image_ids: list[int]) -> None:
    for batch in bulk.batches(image_ids):
        sql.run(ANSWER.format(sql.placeholders(batch)), [action.pk, *batch, action.pk])


def add_rejected(action: Action, image_ids: list[int]) -> None:
    queue.add(project=action.project, image_ids=image_ids, reason=Reason.REJECTED)


def take_back(action: Action) -> None:
    """Open the items that the action answered, and drop those that it alone caused."""
    action.answered_items.update(answer=None)
    labelled, rejected = action.labels.values("image"), action.rejections.values("image")
    QueueItem.objects.filter(reason=Reason.SECOND_OPINION, image__in=labelled, image__origin=UNLABELLED).delete()
    still_rejected = Rejection.objects.active().filter(image__in=rejected).values("image")
    QueueItem.objects.filter(reason=Reason.REJECTED, image__in=rejected).exclude(image__in=still_rejected).delete()
    if action.kind in KEYSTROKES and action.user:
        # The image comes back to the person's screen, so nobody else may be given it.
        held = {skip.image_id: skip.reason for skip in action.skips.all()}
        held |= {label.image_id: label.reason for label in action.labels.all()}
        queue.lease(project=action.project, user=action.user, reasons=held)
