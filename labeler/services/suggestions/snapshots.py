"""Writing a snapshot of a project's suggestions: a draft is filled in short transactions, and then published."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from django.db import transaction
from numpy.typing import NDArray

from labeler.db import transactions
from labeler.models import Dispute, Project, Snapshot, SuggestionBlock
from labeler.services.common import bulk
from labeler.services.suggestions.suggestions import SUGGESTION, Suggested

BLOCK = 2_048  # Rows. Writing or deleting so many holds SQLite's write lock for a millisecond or two.


class NewDispute(NamedTuple):
    label_id: int
    likeliest_class_id: int
    doubt: float


def draft(*, project: Project, last_label_id: int) -> Snapshot:
    """A snapshot with no figures yet, so that one which is never published leaves no mark in the history."""
    return Snapshot.objects.create(project=project, last_label_id=last_label_id)


def fill(
    *, snapshot: Snapshot, made: Suggested, neighbours: NDArray[np.void], disputes: Iterable[NewDispute] = ()
) -> None:
    """Add rows to a draft. `neighbours` is (len(made), k) of NEIGHBOUR."""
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
