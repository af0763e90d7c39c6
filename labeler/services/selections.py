"""What decisions about many images at once have in common."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import Action
from labeler.models.projects import Project
from labeler.services import bulk, current_labels

MOST_IMAGES = 100_000


class Standing(NamedTuple):
    label_id: int | None
    class_id: int | None
    origin: str


class Outcome(NamedTuple):
    action: int
    stored: int
    left_alone: list[int]


def hold(project: Project, image_ids: Iterable[int]) -> dict[int, Standing]:
    """The images' current labels, which nobody else can change before this transaction ends."""
    ordered = sorted(image_ids)
    for batch in bulk.batches(ordered):
        current_labels.lock(batch)
    return standing_of(project, ordered)


def standing_of(project: Project, image_ids: Iterable[int]) -> dict[int, Standing]:
    """The images' current labels. Another project's image is refused."""
    standing: dict[int, Standing] = {}
    for batch in bulk.batches(image_ids):
        rows = Image.objects.filter(pk__in=batch).values_list("project", "pk", "label", "image_class", "origin")
        for project_id, pk, label_id, class_id, origin in rows:
            if project_id == project.pk:
                standing[pk] = Standing(label_id, class_id, origin)
        if strangers := [pk for pk in batch if pk not in standing]:
            raise Refusal(f"This project has no image {strangers[0]}.")
    return standing


def outcome(action: Action, asked: Collection[int]) -> Outcome:
    """Read from the action's rows, so that a repeated request gets the answer that the first one got."""
    stored = {
        image_id
        for decisions in (action.labels, action.rejections, action.keptlabels)
        for image_id in decisions.values_list("image", flat=True)
    }
    return Outcome(action.pk, len(stored), [pk for pk in asked if pk not in stored])
