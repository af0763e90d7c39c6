"""An action is stored once, however often it is sent, and is undone as a whole."""

from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction
from django.utils import timezone

from labeler.models.labels import Action, Label
from labeler.models.projects import Project
from labeler.models.queue import Reason
from labeler.services import current_labels, queue, suggestions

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
    action.taggings.all().delete()
    action.answered_asks.update(answer=None)
    if action.kind in KEYSTROKES and action.user:
        # The image comes back to the person's screen, so nobody else may be given it.
        held = {skip.image_id: Reason.ACTIVE.value for skip in action.skips.all()}
        held |= {label.image_id: label.reason for label in action.labels.all()}
        queue.lease(project=action.project, user=action.user, reasons=held)
    suggestions.request_refresh(action.project)
