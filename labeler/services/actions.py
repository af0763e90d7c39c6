"""An action is stored once, however often it is sent, and is undone as a whole."""

from uuid import uuid4

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.utils import timezone

from labeler import sql
from labeler.models.labels import UNLABELLED, Action, Label, Rejection
from labeler.models.projects import Project
from labeler.models.queue import Ask, Reason
from labeler.models.tags import Tagging
from labeler.services import audits, bulk, cluster_decisions, current_labels, queue, suggestions
from labeler.services.label_files import given_splits

LABEL, SKIP = KEYSTROKES = ("label", "skip")

BEGIN = """
    INSERT INTO labeler_action (project_id, user_id, kind, key, created) VALUES (%s, %s, %s, %s, %s)
    ON CONFLICT DO NOTHING RETURNING id
"""


def begin(*, project: Project, user: User | None, kind: str, key: str = "") -> tuple[Action, bool]:
    """The action with this key, and whether it is new. Call it in the transaction that stores its decisions."""
    key, now = key or uuid4().hex, timezone.now()
    # The unique constraint does not cover a null user.
    if user and (inserted := sql.run(BEGIN, [project.pk, user.pk, kind, key, now])):
        action = Action(pk=inserted[0][0], project=project, user=user, kind=kind, key=key, created=now)
        action._state.adding, action._state.db = False, connection.alias
        return action, True
    return Action.objects.get_or_create(project=project, user=user, key=key, defaults={"kind": kind})


@transaction.atomic
def undo(*, action: Action) -> None:
    """Withdraw all that the action decided. Its rows stay, as history."""
    action.undone = timezone.now()
    if not Action.objects.filter(pk=action.pk, undone=None).update(undone=action.undone):
        return
    current_labels.settle(Label.objects.filter(action=action).values_list("image", flat=True))
    _restore_tags(action)
    given_splits.take_back(action=action)
    _restore_asks(action)
    cluster_decisions.take_back(action=action)
    if action.kind in KEYSTROKES and action.user:
        # The image comes back to the person's screen, so nobody else may be given it.
        held = {skip.image_id: skip.reason for skip in action.skips.all()}
        held |= {label.image_id: label.reason for label in action.labels.all()}
        queue.lease(project=action.project, user=action.user, reasons=held)
    audits.notice(action=action)
    suggestions.request_refresh(action.project)


def _restore_tags(action: Action) -> None:
    action.taggings.all().delete()
    removed = action.untaggings.filter(tagged_by__undone=None).values_list("tag", "image", "tagged_by")
    for batch in bulk.batches(removed):
        taggings = [Tagging(tag_id=tag, image_id=image, action_id=tagged_by) for tag, image, tagged_by in batch]
        Tagging.objects.bulk_create(taggings, ignore_conflicts=True)


def _restore_asks(action: Action) -> None:
    """Open the asks that the action answered, and drop those that it alone caused."""
    action.answered_asks.update(answer=None)
    labelled, rejected = action.labels.values("image"), action.rejections.values("image")
    Ask.objects.filter(reason=Reason.SECOND_OPINION, image__in=labelled, image__origin=UNLABELLED).delete()
    still_rejected = Rejection.objects.filter(image__in=rejected, action__undone=None).values("image")
    Ask.objects.filter(reason=Reason.REJECTED, image__in=rejected).exclude(image__in=still_rejected).delete()
