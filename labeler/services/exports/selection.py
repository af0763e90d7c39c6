"""The rows of an export, read in batches so that no cursor or lock is held while a slow download runs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from django.db.models import F

from labeler.formats.rows import SUGGESTED, Row
from labeler.models.images import Image
from labeler.models.labels import Origin, Skip
from labeler.models.projects import Project
from labeler.models.tags import Tagging
from labeler.services import bulk, classes, suggestions

ORIGINS = (*Origin.values, SUGGESTED)
MACHINE_MADE = (Origin.CERTIFIED, SUGGESTED)


@dataclass(frozen=True)
class Selection:
    with_suggestions: bool = False
    origins: Sequence[str] = ()  # By default, every origin of a label.
    min_confidence: float = 0  # Applies to what no person has looked at: suggested and certified rows.

    @property
    def wanted(self) -> set[str]:
        return {*(self.origins or Origin.values), *([SUGGESTED] if self.with_suggestions else [])}

    def confident(self, origin: str, confidence: float | None) -> bool:
        return origin not in MACHINE_MADE or (confidence or 0) >= self.min_confidence


def rows(project: Project, selection: Selection) -> Iterator[Row]:
    """In the order of import. Each row's number is its image's id."""
    names = {pk: image_class.name for pk, image_class in classes.by_id(project).items()}
    wanted = selection.wanted
    # `+ 0` keeps the planner on the id range: by the project's index it would read the whole project for each batch.
    own = Image.objects.alias(owner=F("project") + 0).filter(owner=project.pk)
    images = own.order_by("pk").values_list(
        "pk", "path", "sha256", "group__name", "split", "image_class", "origin", "label__confidence", "label__author"
    )
    for batch_ids in _id_ranges(project):
        span = {"image__gte": batch_ids[0], "image__lte": batch_ids[1]}
        guesses = {}
        if SUGGESTED in wanted:
            pending = suggestions.pending(project).filter(**span).values_list("image", "image_class", "confidence")
            guesses = {pk: (class_id, confidence) for pk, class_id, confidence in pending}
        taggings = Tagging.objects.filter(tag__project=project, **span).order_by("tag__name")
        tags = _grouped(taggings.values_list("image", "tag__name"))
        skips = Skip.objects.filter(action__project=project, action__undone=None, **span).exclude(note="")
        notes = _grouped(skips.order_by("pk").values_list("image", "note"))
        for pk, path, sha256, group, split, class_id, origin, confidence, author in images.filter(pk__range=batch_ids):
            if not origin and pk in guesses:
                origin, (class_id, confidence) = SUGGESTED, guesses[pk]
            if origin in wanted and selection.confident(origin, confidence):
                extras = tuple(tags.get(pk, ())), author or "", "\n".join(notes.get(pk, ()))
                yield Row(path, sha256, group, split, names[class_id], origin, confidence, *extras, pk)


def _id_ranges(project: Project) -> list[tuple[int, int]]:
    ids = project.images.order_by("pk").values_list("pk", flat=True).iterator(bulk.BATCH)
    return [(batch[0], batch[-1]) for batch in bulk.batches(ids)]


def _grouped(pairs: Iterable[tuple[int, str]]) -> dict[int, list[str]]:
    grouped = defaultdict(list)
    for pk, text in pairs:
        grouped[pk].append(text)
    return grouped
