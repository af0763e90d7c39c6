"""The labels, tags and boxes that a detector learns from."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from labeler.models import ActionKind, Image, Project, Tagging
from labeler.models.labels import VOTING
from labeler.services.common.bulk import batches
from labeler.services.defects import defect_boxes, tag_review
from labeler.services.suggestions import junk

MOST_EXAMPLES = 2_000


class Example(NamedTuple):
    image_id: int
    class_id: int | None  # None: the image has only tags.
    group_id: int
    split: str
    tags: set[int]
    not_tags: set[int]
    is_complete: bool  # Every tag that the image lacks counts as absent.
    boxes: list[defect_boxes.Box]


def examples(project: Project) -> list[Example]:
    """One of each class and set of tags in turn, so that a list that is cut short keeps the rare ones."""
    tags, not_tags, chosen_by_person = defaultdict(set), defaultdict(set), set()
    taggings = Tagging.objects.filter(tag__project=project)
    for image_id, tag_id, kind in taggings.values_list("image", "tag", "action__kind"):
        tags[image_id].add(tag_id)
        # Accepting one suggested tag says nothing of the others.
        if kind != ActionKind.TAG_REVIEW:
            chosen_by_person.add(image_id)
    for denials in tag_review.denials(project):
        for image_id, tag_id in denials.values_list("image", "tag"):
            not_tags[image_id].add(tag_id)

    tagged = {*tags, *not_tags} - set(junk.image_ids(project).tolist())
    counts, ranked = Counter[object](), []
    for shuffle, pk, class_id, group_id, split in sorted(_images(project, tagged)):
        counts[stratum := (class_id, min(tags.get(pk, ()), default=0))] += 1
        if counts[stratum] <= MOST_EXAMPLES:
            ranked.append((counts[stratum], shuffle, pk, class_id, group_id, split))

    boxes, found = defect_boxes.of_project(project), []
    for _, _, pk, class_id, group_id, split in sorted(ranked)[:MOST_EXAMPLES]:
        is_complete = pk in chosen_by_person or class_id == project.pass_class_id
        found.append(Example(pk, class_id, group_id, split, tags[pk], not_tags[pk], is_complete, boxes.get(pk, [])))
    return found


def _images(project: Project, tagged: set[int]) -> Iterator[tuple[int, int, int | None, int, str]]:
    yield from project.images.filter(origin__in=VOTING).values_list("shuffle", "pk", "image_class", "group", "split")
    for batch in batches(tagged):
        others = Image.objects.filter(pk__in=batch).exclude(origin__in=VOTING)
        for shuffle, pk, group_id, split in others.values_list("shuffle", "pk", "group", "split"):
            yield shuffle, pk, None, group_id, split
