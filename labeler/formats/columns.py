"""Which column of a table, or key of a record, means what."""

import re
import unicodedata
from collections.abc import Callable, Sequence

from labeler.formats.addresses import path_in
from labeler.formats.rows import Hints, looks_like_image
from station.errors import Refusal

# Written without case, spaces or punctuation. An earlier name beats a later one.
NAMES = {
    "path": ("path", "filepath", "imagepath", "imgpath", "file", "filename", "image", "imagename", "img", "imageid"),
    "label": ("label", "class", "classname", "labelname", "category", "labels", "choice"),
    "sha256": ("sha256",),
    "split": ("split", "subset"),
    "origin": ("origin",),
    "confidence": ("confidence",),
    "tags": ("tags", "tag", "scene"),
    "author": ("author", "annotator"),
    "note": ("note", "notes"),
    "rank": ("annotationid",),
    "use": ("use",),
    "exported_label": ("exportedlabel",),
}

Indices = dict[str, int]  # A key of NAMES -> the index of its column.


def _normalised(heading: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", heading).casefold())


def by_heading(header: Sequence[str], hints: Hints) -> Indices:
    """The columns whose heading says what they hold."""
    headings = [_normalised(heading) for heading in header]
    chosen = {"path": hints.path_column, "label": hints.label_column}
    indices = {}
    for meaning, usual in NAMES.items():
        names = [_normalised(chosen[meaning])] if chosen.get(meaning) else usual
        if name := next((name for name in names if name in headings), None):
            if headings.count(name) > 1:
                raise Refusal(f"Two columns are called “{header[headings.index(name)]}”. Rename or remove one.")
            indices[meaning] = headings.index(name)
    return indices


def by_content(
    indices: Indices, header: Sequence[str], sample: Sequence[Sequence[str]], hints: Hints
) -> Indices | None:
    """Where no heading names the paths or the labels, add the one column that holds them. None if there is none."""
    tests: dict[str, tuple[str, Callable[[str], bool]]] = {
        "path": (hints.path_column, lambda cell: looks_like_image(path_in(cell))),
        "label": (hints.label_column, hints.is_class),
    }
    for meaning, (chosen, fits) in tests.items():
        if meaning in indices:
            continue
        found = [] if chosen else sorted(_holding(fits, sample) - set(indices.values()))
        if len(found) > 1:
            titles = " and ".join(f"“{header[i]}”" if i < len(header) else f"number {i + 1}" for i in found)
            raise Refusal(f"The columns {titles} could each hold the {meaning}s. Name the {meaning} column.")
        if not found:
            return None
        indices = {**indices, meaning: found[0]}
    return indices


def not_found(header: Sequence[str], hints: Hints) -> Refusal:
    seen = ", ".join(f"“{heading[:40]}”" for heading in header[:12] if heading) or "nothing"
    return Refusal(
        f"The file needs a column of image paths, called “{hints.path_column or 'path'}”, and one of classes, called "
        f"“{hints.label_column or 'label'}”. It begins with {seen}. Rename the columns, or name the ones to read."
    )


def _holding(fits: Callable[[str], bool], sample: Sequence[Sequence[str]]) -> set[int]:
    """The columns in which at least half of the filled cells fit."""
    found = set()
    for index in range(max(map(len, sample), default=0)):
        filled = [cells[index] for cells in sample if index < len(cells) and cells[index].strip()]
        if filled and 2 * sum(map(fits, filled)) >= len(filled):
            found.add(index)
    return found
