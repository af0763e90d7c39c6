"""What a batch of a file's rows would change, given what the project already holds."""

import json
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from math import isclose
from typing import NamedTuple

from labeler.formats.rows import SUGGESTED
from labeler.models.images import Image
from labeler.models.labels import ActionKind, Label, Origin
from labeler.models.suggestions import ImportedSuggestion
from labeler.models.tags import Tagging
from labeler.services.common import bulk
from labeler.services.label_files import given_splits, notes
from labeler.services.label_files.matching import Entry, Matching
from labeler.services.label_files.options import Existing, Options
from labeler.services.label_files.report import MOST_LISTED, Why
from labeler.services.labelling.labels import NewLabel, author_of
from labeler.services.projects import classes
from labeler.services.suggestions import junk, suggestions


class Current(NamedTuple):
    class_id: int | None
    origin: str
    split: str
    group_id: int


class Said(NamedTuple):
    """A label that an image already has, current or not."""

    class_id: int
    origin: str
    confidence: float | None
    author: str
    is_current: bool
    from_file: bool

    def was_exported_as(self, entry: Entry) -> bool:
        """Whatever the row's class. Only its confidence tells a certified label from another certificate's."""
        same = (self.origin, self.author) == (entry.origin, entry.author)
        return same and (self.origin != Origin.CERTIFIED or _same_confidence(self.confidence, entry.confidence))


@dataclass
class Statements:
    """What a file says of images, by their ids."""

    labels: list[NewLabel] = field(default_factory=list)
    suggestions: list[tuple[int, int, float | None]] = field(default_factory=list)
    tags: list[tuple[int, str]] = field(default_factory=list)
    notes: list[tuple[int, str]] = field(default_factory=list)

    def __bool__(self) -> bool:
        return any(vars(self).values())


class Changes:
    def __init__(self, matching: Matching, images: list[list[Entry]], options: Options) -> None:
        self.matching, self.options, self.report = matching, options, matching.report
        self.new, self.repeated = Statements(), Statements()  # The second are those that the project has already.
        self._classes = classes.by_id(matching.project)

        # The images come in order of id, and a range costs far less to ask for than thousands of ids.
        ids = {entries[0].image_id for entries in images}
        rows = Image.objects.filter(pk__range=(span := (min(ids), max(ids))))
        columns = ("pk", "label", "image_class", "origin", "split", "group")
        self.current, label_ids = {}, set()
        for pk, label_id, class_id, origin, split, group_id in rows.values_list(*columns).iterator(bulk.BATCH):
            if pk in ids:
                self.current[pk] = Current(class_id and self._classes[class_id].pk, origin, split, group_id)
                label_ids.add(label_id)
        images = self._without_junk([entries for entries in images if entries[0].image_id in self.current], span)
        said = self._said([entries[0].image_id for entries in images if self._needs_history(entries)], label_ids)
        self._find_edits([entries for entries in images if len(entries) == 1 and entries[0].edited is None], said)
        for entries in images:
            if entries[0].origin != SUGGESTED:
                given = [entry for entry in entries if entry.origin != SUGGESTED] if len(entries) > 1 else entries
                self._label(given, said.get(entries[0].image_id, ()))

        flat = [entry for entries in images for entry in entries]
        self._suggest([entry for entry in flat if entry.origin == SUGGESTED])
        self._tag([entry for entry in flat if entry.tags])
        self._note([entry for entry in flat if entry.note.strip()])
        wished = {entry.image_id: entry.split for entry in flat if entry.split and options.splits}
        self.splits = [(self.current[pk].group_id, pk, split) for pk, split in wished.items()]
        self.splits_differ = any(split != self.current[pk].split for pk, split in wished.items())
        self.splits_repeat = given_splits.any_given({group_id for group_id, _, _ in self.splits})
        self.report.edited += sum(1 for entry in flat if entry.edited)
        self.report.suggestions += len(self.new.suggestions)
        self.report.tags += len(self.new.tags)
        self.report.notes += len(self.new.notes)

    def _without_junk(self, images: list[list[Entry]], span: tuple[int, int]) -> list[list[Entry]]:
        skips = junk.exclusions(self.matching.project).filter(image__pk__range=span, image__label=None)
        if not (excluded := set(skips.values_list("image", flat=True))):
            return images
        for entry in (entry for entries in images for entry in entries if entry.image_id in excluded):
            self.report.leave_out(entry.number, entry.path, Why.JUNK, "A reviewer has excluded this image as junk.")
        return [entries for entries in images if entries[0].image_id not in excluded]

    def _needs_history(self, entries: list[Entry]) -> bool:
        """Not for the commonest rows, whose image has no label or has the row's."""
        first, current = entries[0], self.current[entries[0].image_id]
        return bool(current.origin) and (
            len(entries) > 1
            or first.class_id != current.class_id
            or first.edited is None
            or first.origin == Origin.CERTIFIED
        )

    def _said(self, image_ids: list[int], current_ids: set[int | None]) -> dict[int, list[Said]]:
        said = defaultdict(list)
        standing = Label.objects.active().filter(image__in=image_ids)
        for pk, image_id, class_id, origin, confidence, author, kind in standing.values_list(
            "pk", "image", "image_class", "origin", "confidence", author_of(""), "action__kind"
        ):
            today = self._classes[class_id].pk
            said[image_id].append(
                Said(today, origin, confidence, author, pk in current_ids, kind == ActionKind.LABEL_FILE)
            )
        return said

    def _find_edits(self, images: list[list[Entry]], said: dict[int, list[Said]]) -> None:
        """With no `exported_label`, an edit shows where the project has the same row with another class."""
        # Only a confidence with many digits tells this project's suggestion from another model's.
        confidences = {e.image_id: e.confidence for [e] in images if e.origin == SUGGESTED and e.confidence}
        exact = [pk for pk, confidence in confidences.items() if round(confidence, 4) != confidence]
        guesses = suggestions.pending(self.matching.project, among=exact).by_image() if exact else {}
        for entries in images:
            [entry] = entries
            exported = {label.class_id for label in said[entry.image_id] if label.was_exported_as(entry)}
            if (guess := guesses.get(entry.image_id)) and _same_confidence(guess[1], entry.confidence):
                exported = {guess[0]}
            if exported and entry.class_id not in exported:
                entries[0] = entry.as_edited(by_model=self.matching.by_model)

    def _label(self, entries: list[Entry], said: Sequence[Said]) -> None:
        first, current = entries[0], self.current[entries[0].image_id]
        outranks = current.origin == Origin.CERTIFIED and first.origin != Origin.CERTIFIED
        taken = False
        if not current.origin:
            self.report.new += 1
            taken = True
        elif current.class_id == first.class_id and not outranks:
            self.report.unchanged += 1
            # A copy of this project's own certificate must not outlive it.
            if first.origin != Origin.CERTIFIED or any(label.is_current and label.from_file for label in said):
                self.repeated.labels.append(_new_label(first, opinion=False))
        else:
            taken = outranks or self._may_replace(first, current, said)
            self._list(first, current, taken)
        if taken:
            self.new.labels.append(_new_label(first, opinion=False))
        if len(entries) > 1:
            heard = {(label.class_id, label.author) for label in said}
            further = {(entry.class_id, entry.author): entry for entry in entries[1:]}
            further.pop((first.class_id, first.author), None)
            for voice, entry in further.items():
                (self.repeated if voice in heard else self.new).labels.append(_new_label(entry, opinion=True))
                self.report.opinions += voice not in heard

    def _may_replace(self, entry: Entry, current: Current, said: Sequence[Said]) -> bool:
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
        standing = ImportedSuggestion.objects.active().filter(image__in=newest).order_by("pk")
        known = {row[0]: row for row in standing.values_list("image", "image_class", "confidence")}
        for row in ((entry.image_id, entry.class_id, entry.confidence) for entry in newest.values()):
            (self.repeated if known.get(row[0]) == row else self.new).suggestions.append(row)

    def _tag(self, entries: list[Entry]) -> None:
        given = Tagging.objects.filter(image__in={entry.image_id for entry in entries})
        known = {(pk, classes.comparable(name)) for pk, name in given.values_list("image", "tag__name")}
        wished = {(e.image_id, classes.comparable(name)): name for e in entries for name in json.loads(e.tags)}
        for (pk, folded), name in wished.items():
            if folded:
                (self.repeated if (pk, folded) in known else self.new).tags.append((pk, name))

    def _note(self, entries: list[Entry]) -> None:
        known = notes.by_image(image__in={entry.image_id for entry in entries})
        for pk, note in dict.fromkeys((entry.image_id, entry.note) for entry in entries):
            (self.repeated if notes.holds(known.get(pk, ""), note) else self.new).notes.append((pk, note))


def _same_confidence(ours: float | None, theirs: float | None) -> bool:
    """A spreadsheet may drop the last digits."""
    return ours is not None and theirs is not None and isclose(ours, theirs, abs_tol=1e-8)


def _new_label(entry: Entry, *, opinion: bool) -> NewLabel:
    return NewLabel(entry.image_id, entry.class_id, entry.origin, opinion, "", entry.confidence, entry.author)
