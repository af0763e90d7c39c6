"""A zip with the images themselves, in a folder for each class."""

from collections.abc import Iterator
from functools import partial
from tempfile import TemporaryFile

from labeler.formats import cells, class_folders, delimited, table, zips
from labeler.formats.rows import SUGGESTED, Row
from labeler.formats.zips import Member
from labeler.models.images import Split, original_name
from labeler.models.projects import Project
from labeler.services.exports import novelty, originals
from labeler.services.exports.selection import MACHINE_MADE, Guesses, Selection


def write(project: Project, selection: Selection, *, by_split: bool, guesses: Guesses | None = None) -> Iterator[bytes]:
    return zips.write(_members(project, selection, by_split, guesses))


def _members(project: Project, selection: Selection, by_split: bool, guesses: Guesses | None) -> Iterator[Member]:
    names = class_folders.UniqueNames()
    folders: dict[str, str] = {}
    tops: set[str] = set()
    gone: list[Row] = []
    rows, columns = novelty.table(project, selection, guesses)
    with TemporaryFile() as listing:
        listing.write(delimited.text_of([(*columns, "in_zip")]))
        for row in rows:
            if by_split and row.origin in MACHINE_MADE and row.split != Split.TRAIN:
                continue
            if row.origin == SUGGESTED and novelty.is_unfamiliar(row):  # A loader would take its folder for the truth.
                listing.write(delimited.text_of([(*table.cells_of(row), "")]))
                continue
            if (data := originals.read(original_name(row.sha256))) is None:
                gone.append(row)
                continue
            if row.label not in folders:
                folders[row.label] = names.folder(row.label)
            tops.add(top := f"{row.split}/" if by_split else "")
            name = names.file(top + folders[row.label], row.path, data)
            listing.write(delimited.text_of([(*table.cells_of(row), cells.guard(name))]))
            yield Member(name, [data])
        # ImageFolder numbers the folders that it finds, so every split has every class, or the numbers would differ.
        yield from (Member(f"{top}{folder}/") for top in sorted(tops) for folder in folders.values())
        listing.seek(0)
        yield Member("labels.csv", iter(partial(listing.read, zips.CHUNK), b""), compress=True)
    if gone:
        yield Member("MISSING.csv", delimited.write(gone, columns), compress=True)
