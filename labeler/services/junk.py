"""Images that a reviewer has excluded. They are not asked about, suggested, certified or trained on."""

from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet

from labeler import sql
from labeler.models.labels import Action, Skip
from labeler.models.projects import Project
from labeler.services import bulk, id_arrays, suggestions
from labeler.services.id_arrays import Ids

KIND = "junk"
NOTE = "Excluded as junk"


def exclusions(project: Project) -> QuerySet[Skip]:
    return Skip.objects.filter(sql.unindexed("action__project", project.pk), action__kind=KIND, action__undone=None)


def images(project: Project) -> "QuerySet[Skip, Any]":
    """As a subquery."""
    return exclusions(project).values("image")


def image_ids(project: Project) -> Ids:
    return id_arrays.read(exclusions(project), "image")


def exclude(*, action: Action, image_ids: Iterable[int]) -> None:
    """The queue and the audits already pass over an image that was skipped as unsure. `action` is of KIND."""
    rows = ((action.pk, image_id, True, NOTE, "") for image_id in image_ids)
    bulk.insert(Skip, ("action_id", "image_id", "unsure", "note", "reason"), rows)
    action.project.leases.filter(image__in=action.skips.values("image")).delete()
    suggestions.request_refresh(action.project)
