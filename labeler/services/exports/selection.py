"""The rows of an export, read in batches so that no cursor or lock is held while a slow download runs."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from labeler.formats.rows import SUGGESTED, Row
from labeler.models import Origin, Project, Tagging
from labeler.services.common import bulk
from labeler.services.label_files import notes
from labeler.services.labelling import current_labels
from labeler.services.labelling.labels import author_of
from labeler.services.projects import classes
from labeler.services.suggestions import suggestions
from labeler.services.suggestions.suggestions import Suggested
from station.errors import Refusal

ORIGINS = (*Origin.values, SUGGESTED)
MACHINE_MADE = (Origin.CERTIFIED, SUGGESTED)


@dataclass(frozen=True)
class Selection:
    with_suggestions: bool = False
    origins: Sequence[str] = ()  # By default, every origin of a label.
    min_confidence: float = 0  # Applies only to MACHINE_MADE rows.

    def __post_init__(self) -> None:
        if unknown := set(self.origins) - set(ORIGINS):
            raise Refusal(f"“{min(unknown)}” is not an origin. The origins are: {', '.join(ORIGINS)}.")
        if not 0 <= self.min_confidence <= 1:
            raise Refusal("The least confidence is a number from 0 to 1.")

    @property
    def wanted(self) -> set[str]:
        return {*(self.origins or Origin.values), *([SUGGESTED] if self.with_suggestions else [])}

    def confident(self, origin: str, confidence: float | None) -> bool:
        return origin not in MACHINE_MADE or (confidence or 0) >= self.min_confidence


class NamesOfClasses(dict[int, str]):
    """By id. A class may be added while a download runs, and one that is renamed keeps its name to the end."""

    def __init__(self, project: Project) -> None:
        self.project = project

    def __missing__(self, class_id: int) -> str:
        present = {pk: image_class.name for pk, image_class in classes.by_id(self.project).items()}
        self.update(present | self)
        return present[class_id]


def rows(
    project: Project, selection: Selection, *, split: str = "", suggested: Suggested | None = None
) -> Iterator[Row]:
    """In the order of import. Each row's number is its image's id. `suggested` replaces the pending suggestions."""
    names = NamesOfClasses(project)
    wanted = selection.wanted
    if suggested is None and SUGGESTED in wanted:
        suggested = suggestions.pending(project)
    own = current_labels.images_of(project).filter(**({"split": split} if split else {}))
    of_label = ("image_class", "origin", "label__confidence", author_of("label__"))
    images = own.order_by("pk").values_list("pk", "path", "sha256", "group__name", "split", *of_label)
    taggings = Tagging.objects.order_by("image", "tag__name").values_list("image", "tag__name")
    for span in _id_ranges(project):
        first, last = span
        in_span = suggested[slice(*suggested.image_ids.searchsorted([first, last + 1]))].by_image() if suggested else {}
        within = {"image__gte": first, "image__lte": last}
        tags, noted = defaultdict(list), notes.by_image(**within)
        for pk, tag in taggings.filter(**within):
            tags[pk].append(tag)
        for pk, path, sha256, group, its_split, class_id, origin, confidence, author in images.filter(pk__range=span):
            if not origin and pk in in_span:
                origin, (class_id, confidence) = SUGGESTED, in_span[pk]
            if origin in wanted and selection.confident(origin, confidence):
                extras = tuple(tags.get(pk, ())), author, noted.get(pk, "")
                yield Row(path, sha256, group, its_split, names[class_id], origin, confidence, *extras, pk)


def _id_ranges(project: Project) -> list[tuple[int, int]]:
    ids = project.images.order_by("pk").values_list("pk", flat=True).iterator(bulk.BATCH)
    return [(batch[0], batch[-1]) for batch in bulk.batches(ids)]
