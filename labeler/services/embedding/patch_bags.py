"""The stored patches of a project's images."""

from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
from django.db import transaction
from django.db.models import QuerySet
from numpy.typing import NDArray

from labeler.models import Project, StoredBag
from labeler.services.common import stored_arrays

FORMAT = 1

Grid = NDArray[np.int8]  # [rows, columns, features]


def write(*, project: Project, image_id: int, version: str, grid: Grid) -> StoredBag:
    """Store the file, outside any transaction. The caller saves the row."""
    file = f"bags/{project.pk}/{uuid4().hex}.npz"
    stored_arrays.save(file, version=FORMAT, grid=grid)
    return StoredBag(image_id=image_id, project=project, version=version, file=file, size=grid.nbytes)


def load(file: str) -> Grid | None:
    """None if it is gone or damaged."""
    try:
        return stored_arrays.load(file, version=FORMAT)["grid"]
    except (FileNotFoundError, BadZipFile, EOFError, ValueError):
        return None


@transaction.atomic
def delete(bags: QuerySet[StoredBag]) -> None:
    stored_arrays.delete_on_commit(bags.values_list("file", flat=True))
    bags.delete()
