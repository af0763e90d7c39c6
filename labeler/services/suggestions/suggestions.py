"""Publishing and reading a project's suggestions."""

import threading
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from numpy.typing import NDArray

from labeler.db import sql, transactions
from labeler.models.images import Image
from labeler.models.labels import LABELLED, UNLABELLED, Rejection
from labeler.models.projects import Project
from labeler.models.suggestions import Dispute, ImportedSuggestion, Snapshot, SuggestionBlock
from labeler.services.common import bulk, id_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.embedding import vectors
from labeler.services.projects import classes

BLOCK = 2_048  # Writing or deleting one holds SQLite's write lock for a millisecond or two.
SUGGESTION = np.dtype([("image", "<i8"), ("image_class", "<i8"), ("confidence", "<f8")])
NEIGHBOUR = np.dtype([("image", "<i8"), ("image_class", "<i8"), ("cosine", "<f4")])
EMPTY_SEAT = -1  # The image of a NEIGHBOUR that only fills its row up.

Version = tuple[int, datetime] | None  # Names the current snapshot in a cache.

_reading = threading.Lock()


@dataclass(frozen=True)
class Suggested:
    """Suggestions as columns, by image id."""

    image_ids: Ids
    class_ids: Ids
    confidence: NDArray[np.float64]

    def __len__(self) -> int:
        return len(self.image_ids)

    def __getitem__(self, rows: NDArray[np.bool_] | NDArray[np.intp] | slice) -> Self:
        return type(self)(self.image_ids[rows], self.class_ids[rows], self.confidence[rows])

    def narrowed(self, *, class_id: int | None = None, least: float | None = None, most: float | None = None) -> Self:
        """Those of this class, with a confidence from `least` to `most`."""
        kept = np.ones(len(self), bool) if class_id is None else self.class_ids == class_id
        if least is not None:
            kept &= self.confidence >= least
        if most is not None:
            kept &= self.confidence <= most
        return self if kept.all() else self[kept]

    def by_image(self) -> dict[int, tuple[int, float]]:
        """Image id -> class id and confidence."""
        pairs = zip(self.class_ids.tolist(), self.confidence.tolist(), strict=True)
        return dict(zip(self.image_ids.tolist(), pairs, strict=True))


class NewDispute(NamedTuple):
    label_id: int
    likeliest_class_id: int
    doubt: float


class Neighbour(NamedTuple):
    image_id: int
    image_class_id: int
    cosine: float


class Vote(NamedTuple):
    votes: int  # How many of the neighbours are of the suggested class. 0: the suggestion is from a file.
    cosine: float  # Their mean cosine.
    neighbours: list[Neighbour]  # Nearest first.


def current_snapshot(project: Project) -> Snapshot | None:
    return project.snapshots.filter(current=True).first()


def pending(project: Project, *, among: Sequence[int] | None = None) -> Suggested:
    """The current suggestions for images that have no label, less those that a reviewer has rejected.

    `among` names up to a few thousand images, and saves looking at the rest.
    """
    made, waiting = with_pending(project, among=among)
    return made if waiting.all() else made[waiting]


def with_pending(project: Project, *, among: Sequence[int] | None = None) -> tuple[Suggested, NDArray[np.bool_]]:
    """The current suggestions, and which of them are pending. It copies none of them."""
    made = _published(project)
    if not len(made):
        return made, np.empty(0, bool)
    rejections = Rejection.objects.active()
    if among is None:
        waiting = _unlabelled(project, made.image_ids)
        rejections = rejections.filter(sql.unindexed("action__project", project.pk), image__origin=UNLABELLED)
    else:
        made = made[id_arrays.places(np.unique(np.array(among, np.int64)), made.image_ids)]
        waiting = ~np.isin(made.image_ids, id_arrays.read(Image.objects.filter(LABELLED, pk__in=among)))
        rejections = rejections.filter(image__in=among)

    for class_id, today in classes.by_id(project).items():
        if today.merged_into_id:  # Withdrawn.
            waiting &= made.class_ids != class_id
        if today.pk != class_id and (merged := made.class_ids == class_id).any():
            made = Suggested(made.image_ids, np.where(merged, today.pk, made.class_ids), made.confidence)
    rejected = np.array(rejections.values_list("image", "image_class"), np.int64).reshape(-1, 2)
    rows = id_arrays.places(rejected[:, 0], made.image_ids)
    rejected = rejected[np.isin(rejected[:, 0], made.image_ids[rows])]
    waiting[rows[made.class_ids[rows] == rejected[:, 1]]] = False
    return made, waiting


def vote_behind(project: Project, image_id: int) -> Vote | None:
    """None if the current snapshot suggests nothing for the image."""
    place = int(_published(project).image_ids.searchsorted(image_id))
    if block := _current_blocks(project.pk).filter(start__lte=place).last():
        made = np.frombuffer(block.packed, SUGGESTION)
        for row in np.flatnonzero(made["image"] == image_id):
            seats = np.frombuffer(block.packed_neighbours, NEIGHBOUR).reshape(len(made), -1)[row]
            near = seats[seats["image"] != EMPTY_SEAT]
            agreeing = near["cosine"][near["image_class"] == made["image_class"][row]]
            cosine = float(agreeing.mean()) if len(agreeing) else 0.0
            return Vote(len(agreeing), cosine, [Neighbour(*each) for each in near.tolist()])
    return None


def from_files(project: Project) -> Ids:
    """The images whose current suggestion is a label file's, and not the vote's."""
    if not ImportedSuggestion.objects.filter(action__project=project).exists():
        return id_arrays.unpack()
    return _without_votes(project.pk, _version(project))


@lru_cache(maxsize=2)
def _without_votes(project_id: int, version: Version) -> Ids:
    found = [id_arrays.unpack()]
    for block in _current_blocks(project_id).iterator(chunk_size=16):
        made = np.frombuffer(block.packed, SUGGESTION)
        seats = np.frombuffer(block.packed_neighbours, NEIGHBOUR).reshape(len(made), -1)
        found.append(made["image"][without_votes(seats)])
    return np.concatenate(found)


def without_votes(neighbours: NDArray[np.void]) -> NDArray[np.bool_]:
    """`neighbours` is (suggestions, seats) of NEIGHBOUR."""
    return np.asarray((neighbours["image"] == EMPTY_SEAT).all(axis=1))


def check_block(block: dict[str, Any]) -> None:
    """For a block that came from outside, with its ids translated."""
    made = np.frombuffer(block["packed"], SUGGESTION)
    near = np.frombuffer(block["packed_neighbours"], NEIGHBOUR).reshape(len(made), -1)
    seated = near[near["image"] != EMPTY_SEAT]
    if not (
        block["format"] == 1
        and (np.diff(made["image"], prepend=0) > 0).all()
        and (made["image_class"] > 0).all()
        and (seated["image_class"] > 0).all()
        and ((made["confidence"] >= 0) & (made["confidence"] <= 1)).all()
        and np.isfinite(seated["cosine"]).all()
    ):
        raise ValueError("a suggestion is out of range, or refers to something that the archive does not hold")


def _unlabelled(project: Project, suggested_ids: Ids) -> NDArray[np.bool_]:
    """It reads the labelled images or the others, whichever were fewer at the refresh."""
    if 2 * len(suggested_ids) < vectors.embedded_count(project):
        return np.isin(suggested_ids, id_arrays.read(project.images.filter(origin=UNLABELLED)))
    return ~np.isin(suggested_ids, id_arrays.read(project.images.filter(LABELLED)))


def _current_blocks(project_id: int) -> QuerySet[SuggestionBlock]:
    return SuggestionBlock.objects.filter(snapshot__project=project_id, snapshot__current=True).order_by("start")


def _version(project: Project) -> Version:
    return project.snapshots.filter(current=True).values_list("pk", "created").first()


def _published(project: Project) -> Suggested:
    version = _version(project)
    with _reading:  # Requests that meet a new snapshot together share one copy of it.
        if version not in (kept := _kept(project.pk)):
            kept.clear()
            kept[version] = _unpacked(project.pk)
        return kept[version]


@lru_cache(maxsize=2)
def _kept(project_id: int) -> dict[Version, Suggested]:
    """For each of the projects that were used last, its newest snapshot alone."""
    return {}


def _unpacked(project_id: int) -> Suggested:
    """One statement reads the blocks, so they are all of one snapshot, whatever is published meanwhile."""
    packed = sql.blobs(*_current_blocks(project_id).values("packed").query.sql_with_params())
    blocks = [np.frombuffer(data, SUGGESTION) for data in packed]
    blocks = blocks or [np.empty(0, SUGGESTION)]
    columns = [np.concatenate([block[name] for block in blocks]) for name in ("image", "image_class", "confidence")]
    for column in columns:
        column.flags.writeable = False
    return Suggested(*columns)


def draft(*, project: Project, last_label_id: int) -> Snapshot:
    """A snapshot with no figures yet, so that one which is never published leaves no mark in the history."""
    return Snapshot.objects.create(project=project, last_label_id=last_label_id)


def fill(
    *, snapshot: Snapshot, made: Suggested, neighbours: NDArray[np.void], disputes: Iterable[NewDispute] = ()
) -> None:
    """Add rows to a snapshot that is not yet published, in short transactions. `neighbours` is (len(made), seats)."""
    for start in range(0, len(made), BLOCK):
        rows = slice(start, start + BLOCK)
        packed = np.rec.fromarrays(list(vars(made[rows]).values()), SUGGESTION)
        # The commit that publishes them waits for the disk, and so for these too.
        with transactions.unsynced():
            snapshot.blocks.create(start=start, packed=packed.tobytes(), packed_neighbours=neighbours[rows].tobytes())
    for batch in bulk.batches(disputes, BLOCK):
        with transactions.unsynced(), transaction.atomic():
            bulk.insert(Dispute, ("snapshot_id", *NewDispute._fields), [(snapshot.pk, *row) for row in batch])


@transaction.atomic
def publish(*, snapshot: Snapshot, **figures: Any) -> None:
    Snapshot.objects.filter(project=snapshot.project_id, current=True).update(current=False)
    for name, value in {**figures, "current": True}.items():
        setattr(snapshot, name, value)
    snapshot.save()


def clear_before(*, snapshot: Snapshot) -> None:
    """Delete the rows of older snapshots, in short transactions. Their figures stay, as history."""
    older = {"snapshot__project": snapshot.project_id, "snapshot__lt": snapshot.pk, "snapshot__current": False}
    for model, size in ((SuggestionBlock, 1), (Dispute, BLOCK)):
        for batch in bulk.batches(list(model.objects.filter(**older).values_list("pk", flat=True)), size):
            with transactions.unsynced():
                model.objects.filter(pk__in=batch).delete()
