"""What a batch of a file's rows would change, given what the project already holds."""

import json
from collections import defaultdict
from typing import NamedTuple

from labeler.formats.rows import SUGGESTED
from labeler.models.images import Image
from labeler.models.label_files import FILE_ACTION
from labeler.models.labels import Label, Origin
from labeler.models.projects import Project
from labeler.models.suggestions import ImportedSuggestion
from labeler.models.tags import Tagging
from labeler.services import bulk, classes
from labeler.services.label_files import notes
from labeler.services.label_files.matching import Entry
from labeler.services.label_files.options import Existing, Options
from labeler.services.label_files.report import MOST_LISTED, Report
from labeler.services.labels import NewLabel


class Current(NamedTuple):
    class_id: int | None
    origin: str
    split: str
    group_id: int


class Said(NamedTuple):
    """A label that an image already has, current or not."""

    class_id: int
    author: str
    is_current: bool
    from_file: bool


class Changes:
    def __init__(self, project: Project, images: list[list[Entry]], options: Options, report: Report) -> None:
        self.options, self.report = options, report
        self.labels: list[NewLabel] = []
        self.suggestions: list[tuple[int, int, float | None]] = []
        self._classes = classes.by_id(project)

        # The images come in order of id, and a range costs far less to ask for than thousands of ids.
        ids = {entries[0].image_id for entries in images}
        rows = Image.objects.filter(pk__range=(min(ids), max(ids)))
        columns = ("pk", "label", "image_class", "origin", "split", "group")
        self.current, label_ids = {}, set()
        for pk, label_id, class_id, origin, split, group_id in rows.values_list(*columns).iterator(bulk.BATCH):
            if pk in ids:
                self.current[pk] = Current(class_id and self._classes[class_id].pk, origin, split, group_id)
                label_ids.add(label_id)
        said = self._said([pk for pk, current in self.current.items() if current.origin], label_ids)
        images = [entries for entries in images if entries[0].image_id in self.current]
        for entries in images:
            if entries[0].origin != SUGGESTED:
                self._label([entry for entry in entries if entry.origin != SUGGESTED], said[entries[0].image_id])

        flat = [entry for entries in images for entry in entries]
        self._suggest([entry for entry in flat if entry.origin == SUGGESTED])
        self.tags = self._new_tags([entry for entry in flat if entry.tags])
        self.notes = self._new_notes([entry for entry in flat if entry.note.strip()])
        wished = {entry.image_id: entry.split for entry in flat if entry.split and options.splits}
        self.splits = [(self.current[pk].group_id, pk, split) for pk, split in wished.items()]
        self.splits_differ = any(split != self.current[pk].split for pk, split in wished.items())
        report.suggestions += len(self.suggestions)
        report.tags += len(self.tags)
        report.notes += len(self.notes)

    def __bool__(self) -> bool:
        return bool(self.labels or self.suggestions or self.tags or self.notes)

    def _said(self, image_ids: list[int], current_ids: set[int | None]) -> dict[int, list[Said]]:
        said = defaultdict(list)
        standing = Label.objects.filter(image__in=image_ids, action__undone=None)
        for pk, image_id, class_id, author, kind in standing.values_list(
            "pk", "image", "image_class", "author", "action__kind"
        ):
            said[image_id].append(Said(self._classes[class_id].pk, author, pk in current_ids, kind == FILE_ACTION))
        return said

    def _label(self, entries: list[Entry], said: list[Said]) -> None:
        first, current = entries[0], self.current[entries[0].image_id]
        outranks = current.origin == Origin.CERTIFIED and first.origin != Origin.CERTIFIED
        taken = False
        if not current.origin:
            self.report.new += 1
            taken = True
        elif current.class_id == first.class_id and not outranks:
            self.report.unchanged += 1
        else:
            taken = outranks or self._may_replace(first, current, said)
            self._list(first, current, taken)
        if taken:
            self.labels.append(_new_label(first, opinion=False))
        if len(entries) > 1:
            heard = {(label.class_id, label.author) for label in said} | {(first.class_id, first.author)}
            further = {(entry.class_id, entry.author): entry for entry in entries[1:]}
            opinions = [_new_label(entry, opinion=True) for voice, entry in further.items() if voice not in heard]
            self.labels += opinions
            self.report.opinions += len(opinions)

    def _may_replace(self, entry: Entry, current: Current, said: list[Said]) -> bool:
        if entry.origin == Origin.CERTIFIED != current.origin or self.options.existing == Existing.KEEP:
            return False
        decided_here = any(label.is_current and not label.from_file for label in said)
        overruled = decided_here and any(label.class_id == entry.class_id for label in said)
        return self.options.existing == Existing.REPLACE or not overruled

    def _list(self, entry: Entry, current: Current, taken: bool) -> None:
        self.report.changed += taken
        self.report.kept += not taken
        if len(self.report.changes) < MOST_LISTED:
            names = {"was": self._classes[current.class_id or 0].name, "file": self._classes[entry.class_id].name}
            where = {"row": entry.number, "path": entry.path, "image": entry.image_id}
            self.report.changes.append({**where, **names, "replaced": taken})

    def _suggest(self, entries: list[Entry]) -> None:
        newest = {entry.image_id: entry for entry in entries}
        standing = ImportedSuggestion.objects.filter(image__in=newest, action__undone=None).order_by("pk")
        known = {row[0]: row for row in standing.values_list("image", "image_class", "confidence")}
        wished = [(entry.image_id, entry.class_id, entry.confidence) for entry in newest.values()]
        self.suggestions = [row for row in wished if known.get(row[0]) != row]

    def _new_tags(self, entries: list[Entry]) -> list[tuple[int, str]]:
        given = Tagging.objects.filter(image__in={entry.image_id for entry in entries})
        known = {(pk, classes.comparable(name)) for pk, name in given.values_list("image", "tag__name")}
        wished = {(e.image_id, classes.comparable(name)): name for e in entries for name in json.loads(e.tags)}
        return [(pk, name) for (pk, folded), name in wished.items() if folded and (pk, folded) not in known]

    def _new_notes(self, entries: list[Entry]) -> list[tuple[int, str]]:
        known = notes.by_image(image__in={entry.image_id for entry in entries})
        wished = dict.fromkeys((entry.image_id, entry.note) for entry in entries)
        return [(pk, note) for pk, note in wished if f"\n{note}\n" not in f"\n{known.get(pk, '')}\n"]


def _new_label(entry: Entry, *, opinion: bool) -> NewLabel:
    return NewLabel(entry.image_id, entry.class_id, entry.origin, opinion, "", entry.confidence, entry.author)
