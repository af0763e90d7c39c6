"""Who put an image in its class folder, as the `labels.csv` of an exported zip of class folders tells."""

import sqlite3
import weakref
from collections.abc import Iterator
from contextlib import suppress

from labeler.formats import reading
from labeler.formats.rows import SUGGESTED
from labeler.models import Origin, Project
from labeler.models.labels import SCORING
from labeler.services.images.sources import FILE_ERRORS, Source
from labeler.services.label_files.matching import ORIGINS, origin_of_edit
from labeler.services.label_files.options import ClassNames, Options, hints
from station.errors import Refusal

LISTING = "labels.csv"


class FolderOrigins:
    def __init__(self, project: Project, source: Source) -> None:
        self._table = sqlite3.connect("", check_same_thread=False)  # On disk, so that memory stays flat.
        weakref.finalize(self, self._table.close)
        self._table.execute("CREATE TABLE listed (sha256, class_id, origin, confidence)")
        self._table.executemany("INSERT INTO listed VALUES (?, ?, ?, ?)", _listed(project, source))
        self._table.execute("CREATE INDEX by_bytes ON listed (sha256)")

    def of(self, sha256: str, class_id: int) -> tuple[str, float | None]:
        """An image's origin and confidence. Among copies, a row with its folder's class wins, then a person's."""
        query = "SELECT * FROM listed WHERE sha256 = ? ORDER BY class_id IS NOT ?, origin IN (?, ?)"
        if not (row := self._table.execute(query, (sha256, class_id, SUGGESTED, Origin.CERTIFIED.value)).fetchone()):
            return Origin.IMPORTED, None
        _, exported, origin, confidence = row
        if origin in SCORING or exported not in (None, class_id):
            return origin_of_edit(origin), None
        return origin, confidence


def _listed(project: Project, source: Source) -> Iterator[tuple[str, int | None, str, float | None]]:
    names = ClassNames(project, Options())
    for entry in source.entries():
        if entry.path.replace("\\", "/").rpartition("/")[2] == LISTING and not entry.fault:
            # Another program's file of this name says nothing of origins, and must not stop the import.
            with suppress(Refusal, *FILE_ERRORS), source.seekable(entry) as file:
                for row in reading.read(file, LISTING, hints(Options(), names)):
                    if row.sha256 and row.origin in ORIGINS:
                        exported = names.find(row.exported_label or row.label)
                        yield row.sha256, exported.pk if exported else None, ORIGINS[row.origin], row.confidence
