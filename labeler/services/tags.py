"""Putting tags on images and taking them off."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from django.contrib.auth.models import User
from django.db import transaction

from labeler.errors import Refusal
from labeler.models.images import Image
from labeler.models.labels import Action
from labeler.models.projects import Project
from labeler.models.tags import Tag, Tagging, Untagging
from labeler.services import actions, bulk, classes, current_labels, defect_rounds

REVIEWED = "tag_review"  # The kind of action that accepts suggested tags.
MOST_TAGS = 10_000
LONGEST_NAME = 100


def checked_name(typed: str) -> str:
    name = " ".join(unicodedata.normalize("NFC", typed).split())
    if not name or len(name) > LONGEST_NAME or not name.isprintable():
        raise Refusal(f"A tag needs a name of 1 to {LONGEST_NAME} printable characters.")
    return name


def names(project: Project) -> list[str]:
    return sorted(project.tags.values_list("name", flat=True), key=str.casefold)


def find(project: Project, name: str) -> Tag | None:
    return _by_comparable_name(project).get(classes.comparable(name))


def given_by(user: User, image_ids: Iterable[int]) -> defaultdict[int, list[str]]:
    """Tag names by image. Other people's tags, and those that a model suggested, could give a class away."""
    given = defaultdict(list)
    own = Tagging.objects.filter(image__in=image_ids, action__user=user).exclude(action__kind=REVIEWED)
    for image_id, name in own.values_list("image", "tag__name"):
        given[image_id].append(name)
    return given


@transaction.atomic(savepoint=False)
def record(*, action: Action, taggings: Iterable[tuple[int, str]]) -> int:
    """Store (image id, tag name) pairs and count the new ones. The caller has checked that the images are its own."""
    known, added = _by_comparable_name(action.project), 0
    images_by_name: defaultdict[str, set[int]] = defaultdict(set)
    for image_id, name in taggings:
        images_by_name[name].add(image_id)
    for typed, image_ids in images_by_name.items():
        name = checked_name(typed)
        if (spelling := classes.comparable(name)) not in known:
            if len(known) >= MOST_TAGS:
                raise Refusal(f"A project can have at most {MOST_TAGS:,} tags.")
            known[spelling], _ = action.project.tags.get_or_create(name=name)
        tag = known[spelling]
        for batch in bulk.batches(sorted(image_ids)):
            current_labels.lock(batch)
            new = set(batch) - set(Tagging.objects.filter(tag=tag, image__in=batch).values_list("image", flat=True))
            bulk.insert(Tagging, ("action_id", "tag_id", "image_id"), [(action.pk, tag.pk, pk) for pk in new])
            added += len(new)
    if images_by_name:
        defect_rounds.notice(action.project)
    return added


@transaction.atomic
def tag_images(*, project: Project, user: User | None, image_ids: Iterable[int], name: str, key: str = "") -> Action:
    action, is_new = actions.begin(project=project, user=user, kind="tag", key=key)
    if is_new:
        record(action=action, taggings=[(pk, name) for pk in _checked_ids(project, image_ids)])
    return action


@transaction.atomic
def untag_images(
    *, project: Project, user: User | None, image_ids: Iterable[int], name: str, own_only: bool = False, key: str = ""
) -> Action:
    """With `own_only`, a tag that somebody else gave stays."""
    action, is_new = actions.begin(project=project, user=user, kind="untag", key=key)
    if is_new:
        taggings = Tagging.objects.filter(tag=find(project, name), **({"action__user": user} if own_only else {}))
        for batch in bulk.batches(_checked_ids(project, image_ids)):
            removed = taggings.filter(image__in=batch)
            rows = [(action.pk, *row) for row in removed.values_list("tag", "image", "action")]
            bulk.insert(Untagging, ("action_id", "tag_id", "image_id", "tagged_by_id"), rows)
            removed.delete()
        defect_rounds.notice(project)
    return action


def _by_comparable_name(project: Project) -> dict[str, Tag]:
    return {classes.comparable(tag.name): tag for tag in project.tags.all()}


def _checked_ids(project: Project, image_ids: Iterable[int]) -> list[int]:
    wanted = sorted(set(image_ids))
    for batch in bulk.batches(wanted):
        owners = dict(Image.objects.filter(pk__in=batch).values_list("pk", "project"))
        if foreign := [pk for pk in batch if owners.get(pk) != project.pk]:
            raise Refusal(f"This project has no image {min(foreign)}.")
    return wanted
