"""Each format's export, as a stream of bytes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from django.db.models import Count, F

from labeler.formats import delimited
from labeler.formats.rows import SUGGESTED, Row
from labeler.models.images import Split
from labeler.models.jobs import Status
from labeler.models.labels import VOTING, Label, Origin
from labeler.models.projects import Project
from labeler.services.common import bulk
from labeler.services.exports import novelty
from labeler.services.exports.selection import Guesses, NamesOfClasses, Selection, rows
from labeler.services.labelling.labels import author_of
from station.errors import Refusal

Chunks = Iterator[bytes]

# The other formats' modules are imported where they are used, so that a CSV does not wait for their libraries.


def csv(project: Project, selection: Selection) -> Chunks:
    return delimited.write(*novelty.table(project, selection))


def json_lines(project: Project, selection: Selection) -> Chunks:
    from labeler.formats import json_lines

    return json_lines.write(*novelty.table(project, selection))


def workbook(project: Project, selection: Selection) -> Chunks:
    from labeler.formats import excel

    if project.images.count() >= excel.MOST_ROWS and sum(1 for _ in rows(project, selection)) >= excel.MOST_ROWS:
        raise Refusal(f"An Excel sheet holds {excel.MOST_ROWS - 1:,} labels. Export CSV, or filter by origin.")
    return excel.write(*novelty.table(project, selection))


def label_studio(project: Project, selection: Selection) -> Chunks:
    from labeler.formats import json_documents, label_studio

    names = NamesOfClasses(project)
    standing = Label.objects.active().filter(opinion=True, origin__in=selection.wanted).order_by("pk")
    further = standing.exclude(image__label=F("pk"))

    def tasks() -> Iterator[dict[str, Any]]:
        for batch in bulk.batches(rows(project, selection)):
            opinions = defaultdict(list)
            found = further.filter(image__in=[row.number for row in batch])
            for pk, class_id, origin, author in found.values_list("image", "image_class", "origin", author_of("")):
                opinions[pk].append(Row("", label=names[class_id], origin=origin, author=author))
            yield from (label_studio.task(row, opinions[row.number]) for row in batch)

    return json_documents.write_list(tasks())


def split(project: Project, selection: Selection) -> Chunks:
    """People's labels alone."""
    return _splits(project, selection, machine_made=set())


def augmented_split(project: Project, selection: Selection) -> Chunks:
    """The same, and in `train` the certified labels and the suggestions that were made without the test labels."""
    chosen = replace(selection, with_suggestions=not selection.origins or selection.with_suggestions)
    return _splits(project, chosen, {SUGGESTED, Origin.CERTIFIED}, _pseudolabels(project))


def _pseudolabels(project: Project) -> Guesses:
    """The ordinary suggestions come from the test labels too, and would flatter a model that learned from them."""
    from labeler.services.suggestions import pseudolabels

    if not project.jobs.filter(kind="pseudolabel", status=Status.DONE).exists():
        raise Refusal("The suggestions to train on have not been made yet. Prepare the export first.")
    made = pseudolabels.latest(project)

    def guesses(first: int, last: int) -> dict[int, tuple[int, float]]:
        span = slice(*made.image_ids.searchsorted([first, last + 1]))
        ids, class_ids, confidence = (column[span].tolist() for column in made)
        return dict(zip(ids, zip(class_ids, confidence, strict=True), strict=True))

    return guesses


def _splits(project: Project, selection: Selection, machine_made: set[str], guesses: Guesses | None = None) -> Chunks:
    from labeler.formats import path_maps

    shared = set(project.images.values_list("path", flat=True).annotate(uses=Count("*")).filter(uses__gt=1))

    def rows_of(name: str) -> Iterator[Row]:
        allowed = {*VOTING, *(machine_made if name == Split.TRAIN else ())}
        for row in rows(project, selection, split=name, guesses=guesses):
            if row.origin in allowed:
                yield path_maps.under_sha256(row) if row.path in shared else row

    return path_maps.write_splits(rows_of)


def folders(project: Project, selection: Selection) -> Chunks:
    from labeler.services.exports import folder_zips

    return folder_zips.write(project, selection, by_split=False)


def split_folders(project: Project, selection: Selection) -> Chunks:
    from labeler.services.exports import folder_zips

    guesses = _pseudolabels(project) if SUGGESTED in selection.wanted else None
    return folder_zips.write(project, selection, by_split=True, guesses=guesses)


def defect_masks(project: Project, selection: Selection) -> Chunks:
    from labeler.services.exports import defect_masks

    return defect_masks.write(project, selection)


def archive(project: Project, selection: Selection) -> Chunks:
    """All of the project, whatever the selection."""
    from labeler.services.exports.archives import writing

    return writing.write(project)
