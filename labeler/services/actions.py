"""An action is stored once, however often it is sent, and is undone as a whole."""

from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from labeler.models.labels import Action, Label
from labeler.models.projects import Project
from labeler.models.queue import Reason
from labeler.models.tags import Tagging
from labeler.services import audits, bulk, current_labels, queue, suggestions

KEYSTROKES = ("label", "skip")


def begin(*, project: Project, user: User | None, kind: str, key: str = "") -> tuple[Action, bool]:
    """The action with this key, and whether it is new. Call it in the transaction that stores its decisions."""
    return Action.objects.get_or_create(project=project, user=user, key=key or uuid4().hex, defaults={"kind": kind})


@transaction.atomic
def undo(*, action: Action) -> None:
    """Withdraw all that the action decided. Its rows stay, as history."""
    action.undone = timezone.now()
    if not Action.objects.filter(pk=action.pk, undone=None).update(undone=action.undone):
        return
    current_labels.settle(Label.objects.filter(action=action).values_list("image", flat=True))
    _restore_tags(action)
    action.answered_asks.update(answer=None)
    if action.kind in KEYSTROKES and action.user:
        # The image comes back to the person's screen, so nobody else may be given it.
        held = {skip.image_id: Reason.ACTIVE.value for skip in action.skips.all()}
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
