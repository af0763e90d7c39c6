"""Labelling a selection, as one action.

A large one is stored in parts, so that other people's labels and the line's verdicts need not wait for all of it.
Its action is UNFINISHED_BULK until the last part, and a request with the same key goes on where an earlier one stopped.
"""

from bisect import bisect_right
from collections.abc import Mapping
from time import sleep
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import transaction

from labeler.models import Action, ActionKind, ImageClass, Origin, Project
from labeler.models.labels import UNLABELLED
from labeler.services.labelling import actions, current_labels, labels, selections
from station.errors import Refusal

PART = 2_000
PAUSE = 0.02  # Seconds. SQLite keeps no queue of writers, so other processes get their turn only in a pause.
# Nobody looked at these images one by one, so a later selection may replace their labels without being told to.
UNEXAMINED = (UNLABELLED, Origin.BULK, Origin.CERTIFIED)


def give(
    *, project: Project, user: User, chosen: Mapping[int, ImageClass], replace: bool = False, key: str = ""
) -> selections.Outcome:
    """Give images (id -> class) bulk labels. A label that a person gave singly changes only with `replace`.

    Where that label agrees it stays, since it can score a model and a bulk label cannot; nor is it reported.
    """
    if len(chosen) > selections.MOST_IMAGES:
        raise Refusal(f"At most {selections.MOST_IMAGES:,} images can be labelled at once.")
    image_ids, key, done = sorted(chosen), key or uuid4().hex, 0
    current_labels.read(project, image_ids[PART:])  # So that an unknown image is refused before any part is stored.
    while True:
        with transaction.atomic():
            action, last_labelled = _begin_or_resume(project, user, key)
            if action.undone or action.kind != ActionKind.UNFINISHED_BULK:
                break
            start = max(done, bisect_right(image_ids, last_labelled))
            done = start + PART
            new = [
                labels.NewLabel(pk, chosen[pk].pk, Origin.BULK)
                for pk, current in sorted(current_labels.hold(project, image_ids[start:done]).items())
                if current.origin in UNEXAMINED or (replace and current.class_id != chosen[pk].pk)
            ]
            labels.record(action=action, labels=new)
            if done >= len(image_ids):
                Action.objects.filter(pk=action.pk).update(kind=ActionKind.BULK)
                break
        sleep(PAUSE)
    result = selections.outcome(action, chosen)
    kept = current_labels.read(project, result.left_alone)
    return result._replace(left_alone=[pk for pk in result.left_alone if kept[pk].class_id != chosen[pk].pk])


def _begin_or_resume(project: Project, user: User, key: str) -> tuple[Action, int]:
    """The action, locked against an undo and a second sender, and the last image that it has labelled."""
    action, is_new = actions.begin(project=project, user=user, kind=ActionKind.UNFINISHED_BULK, key=key)
    if is_new:
        return action, 0
    action = project.actions.select_for_update(no_key=True).get(pk=action.pk)
    return action, action.labels.values_list("image", flat=True).last() or 0
