"""Images that a reviewer has excluded. They take no label, and are not queued, suggested or trained on."""

from typing import Any

from django.db.models import QuerySet

from labeler.db import sql
from labeler.models import Action, ActionKind, Project, Skip
from labeler.services.common import id_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.jobs import jobs

NOTE = "Excluded as junk"
# A stored image can have a label that was given after its exclusion, and then the label counts.
AMONG = """
    SELECT image.id
    FROM labeler_skip AS skip
    JOIN labeler_action AS act ON act.id = skip.action_id JOIN labeler_image AS image ON image.id = skip.image_id
    WHERE skip.image_id IN ({}) AND act.kind = %s AND act.undone IS NULL AND image.label_id IS NULL
"""


def exclusions(project: Project) -> QuerySet[Skip]:
    return Skip.objects.active_in(project).filter(action__kind=ActionKind.JUNK)


def images(project: Project) -> "QuerySet[Skip, Any]":
    """As a subquery."""
    return exclusions(project).values("image")


def image_ids(project: Project) -> Ids:
    return id_arrays.read(exclusions(project), "image")


def among(image_ids: list[int]) -> set[int]:
    """For one batch of images."""
    return {pk for (pk,) in sql.run(AMONG.format(sql.placeholders(image_ids)), [*image_ids, ActionKind.JUNK.value])}


def withdraw(action: Action, image_ids: list[int]) -> None:
    """Take images that have just been excluded off people's screens, and out of the suggestions."""
    if action.kind == ActionKind.JUNK:
        action.project.leases.filter(image__in=action.skips.values("image")).delete()
        jobs.request_refresh(action.project)
