"""Storing and undoing decisions. An action is stored once, however often it is sent, and is undone as a whole.

Every decision goes in through `store` and out through `undo`. Both tell the features that are listed in
`labeler.services.listeners`, in the same transaction, and `store` leaves junk out, so no writer can forget.
"""

from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple
from uuid import uuid4

from django.contrib.auth.models import User
from django.db import connection, transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from labeler.db import sql
from labeler.models import Action, ActionKind, Decision, Label, Project, Rejection
from labeler.services.common import bulk
from labeler.services.labelling import current_labels
from labeler.services.suggestions import junk

NOT_FOR_JUNK = (Label, Rejection)

BEGIN = """
    INSERT INTO labeler_action (project_id, user_id, kind, key, created) VALUES (%s, %s, %s, %s, %s)
    ON CONFLICT DO NOTHING RETURNING id
"""


class Listener(NamedTuple):
    """How a feature keeps what it derives from decisions up to date. Any of the calls may raise Refusal."""

    tables: tuple[type[Decision], ...] = ()
    stored: Callable[[Action, list[int]], None] | None = None  # Gets the ids of the images with new rows in `tables`.
    undone: Callable[[Action], None] | None = None  # Hears of every action.
    # Gets the locked images whose rows in `tables` were stored or undone, to work their state out from their history.
    recompute: Callable[[list[int]], None] | None = None


def begin(*, project: Project, user: User | None, kind: ActionKind, key: str = "") -> tuple[Action, bool]:
    """The action with this key, and whether it is new. Call it in the transaction that stores its decisions."""
    key, now = key or uuid4().hex, timezone.now()
    # The unique constraint does not cover a null user.
    if user and (inserted := sql.run(BEGIN, [project.pk, user.pk, kind.value, key, now])):
        action = Action(pk=inserted[0][0], project=project, user=user, kind=kind, key=key, created=now)
        action._state.adding, action._state.db = False, connection.alias
        return action, True
    return Action.objects.get_or_create(project=project, user=user, key=key, defaults={"kind": kind})


@transaction.atomic(savepoint=False)
def store(action: Action, table: type[Decision], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> list[int]:
    """Append decisions about the project's images, and give the ids of the images that got one.

    A row is an image's id and then the values of `columns`. A label or a rejection of junk is left out.
    """
    image_ids: list[int] = []
    for batch in bulk.batches(rows):
        batch_ids = [row[0] for row in batch]
        current_labels.lock(batch_ids)
        excluded = junk.among(batch_ids) if table in NOT_FOR_JUNK else set()
        kept = [(action.pk, *row) for row in batch if row[0] not in excluded]
        bulk.insert(table, ("action_id", "image_id", *columns), kept)
        image_ids += [pk for pk in batch_ids if pk not in excluded]
    for listener in _listeners():
        if image_ids and table in listener.tables:
            if listener.recompute:
                listener.recompute(image_ids)
            if listener.stored:
                listener.stored(action, image_ids)
    return image_ids


@transaction.atomic
def undo(*, action: Action) -> None:
    """Withdraw all that the action decided. Its rows stay, as history."""
    action.undone = timezone.now()
    if Action.objects.filter(pk=action.pk, undone=None).update(undone=action.undone):
        for listener in _listeners():
            if listener.recompute:
                for table in listener.tables:
                    image_ids = list(table.objects.filter(action=action).values_list("image", flat=True))
                    current_labels.lock(image_ids)
                    listener.recompute(image_ids)
            if listener.undone:
                listener.undone(action)


@cache
def _listeners() -> Sequence[Listener]:
    # By name, since the features import this module.
    listeners: Sequence[Listener] = import_string("labeler.services.listeners.LISTENERS")
    return listeners
