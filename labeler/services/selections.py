"""Decisions about many images at once, stored as one action."""

from collections.abc import Collection, Iterable, Mapping
from typing import NamedTuple

from django.contrib.auth.models import User
from django.db import transaction

from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import UNLABELLED, Action, Origin
from labeler.models.projects import ImageClass, Project
from labeler.services import actions, bulk, current_labels, junk, labels

MOST_IMAGES = 100_000
# Nobody looked at these images one by one, so a later selection may replace their labels without being told to.
UNEXAMINED = (UNLABELLED, Origin.BULK, Origin.CERTIFIED)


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
    standing: dict[int, Standing] = {}
    for batch in bulk.batches(sorted(image_ids)):
        current_labels.lock(batch)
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


@transaction.atomic
def label_selection(
    *, project: Project, user: User, chosen: Mapping[int, ImageClass], replace: bool = False, key: str = ""
) -> Outcome:
    """Give images (id -> class) bulk labels. Junk, and a label that a person gave singly, change only with `replace`.

    Where that label agrees it stays, since it can score a model and a bulk label cannot; nor is it reported.
    """
    if len(chosen) > MOST_IMAGES:
        raise Refusal(f"At most {MOST_IMAGES:,} images can be labelled at once.")
    action, is_new = actions.begin(project=project, user=user, kind="bulk", key=key)
    if is_new:
        junk_ids = set() if replace else set(junk.image_ids(project).tolist())
        new = [
            labels.NewLabel(pk, chosen[pk].pk, Origin.BULK)
            for pk, standing in hold(project, chosen).items()
            if (standing.origin in UNEXAMINED and pk not in junk_ids)
            or (replace and standing.class_id != chosen[pk].pk)
        ]
        labels.record(action=action, labels=new)
    result = outcome(action, chosen)
    kept = hold(project, result.left_alone)
    return result._replace(left_alone=[pk for pk in result.left_alone if kept[pk].class_id != chosen[pk].pk])
