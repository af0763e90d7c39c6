"""Publishing and reading a project's suggestions."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction
from django.db.models import Exists, OuterRef, QuerySet

from labeler.models.labels import UNLABELLED, Rejection
from labeler.models.projects import Project
from labeler.models.suggestions import Dispute, Snapshot, Suggestion
from labeler.services import bulk, jobs

REFRESH_DELAY = timedelta(seconds=2)  # Lets a burst of labels share one refresh.
NEIGHBOUR = np.dtype([("image", "<i8"), ("image_class", "<i8"), ("cosine", "<f4")])


class NewSuggestion(NamedTuple):
    image_id: int
    image_class_id: int
    confidence: float
    votes: int
    cosine: float
    packed_neighbours: bytes  # An array of NEIGHBOUR, nearest first.


class NewDispute(NamedTuple):
    label_id: int
    likeliest_class_id: int
    doubt: float


class Neighbour(NamedTuple):
    image_id: int
    image_class_id: int
    cosine: float


def request_refresh(project: Project) -> None:
    jobs.ensure(project=project, kind="suggest", delay=REFRESH_DELAY)


def current_snapshot(project: Project) -> Snapshot | None:
    return project.snapshots.filter(current=True).first()


def pending(project: Project) -> QuerySet[Suggestion]:
    """The current suggestions for images that have no label, less those that a reviewer has rejected."""
    rejected = Rejection.objects.filter(
        image=OuterRef("image"), image_class=OuterRef("image_class"), action__undone=None
    )
    current = project.snapshots.filter(current=True).values("pk")[:1]
    return Suggestion.objects.filter(~Exists(rejected), snapshot=current, image__origin=UNLABELLED)


def neighbours(suggestion: Suggestion) -> list[Neighbour]:
    return [Neighbour(*row) for row in np.frombuffer(suggestion.packed_neighbours, NEIGHBOUR).tolist()]


def draft(*, project: Project, last_label_id: int) -> Snapshot:
    """A snapshot with no figures yet, so that one which is never published leaves no mark in the history."""
    return Snapshot.objects.create(project=project, last_label_id=last_label_id)


def fill(*, snapshot: Snapshot, suggestions: Iterable[NewSuggestion], disputes: Iterable[NewDispute] = ()) -> None:
    """Add rows to a snapshot that is not yet published, in short transactions."""
    for model, columns, rows in (
        (Suggestion, NewSuggestion._fields, suggestions),
        (Dispute, NewDispute._fields, disputes),
    ):
        for batch in bulk.batches(rows):
            with transaction.atomic():
                bulk.insert(model, ("snapshot_id", *columns), [(snapshot.pk, *row) for row in batch])


@transaction.atomic
def publish(*, snapshot: Snapshot, **figures: Any) -> None:
    Snapshot.objects.filter(project=snapshot.project_id, current=True).update(current=False)
    for name, value in {**figures, "current": True}.items():
        setattr(snapshot, name, value)
    snapshot.save()


def clear_before(*, snapshot: Snapshot) -> None:
    """Delete the rows of older snapshots, in short transactions. Their figures stay, as history."""
    older = Snapshot.objects.filter(project=snapshot.project_id, pk__lt=snapshot.pk, current=False)
    tables: tuple[QuerySet[Any], ...] = (Suggestion.objects.all(), Dispute.objects.all())
    for rows in tables:
        for stale in older.filter(Exists(rows.filter(snapshot=OuterRef("pk")))):
            batch = rows.filter(snapshot=stale).values("pk")[: 4 * bulk.BATCH]
            while rows.filter(pk__in=batch).delete()[0]:
                pass
