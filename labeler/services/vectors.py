"""The stored vectors of a project's images."""

from collections.abc import Iterator
from io import BytesIO
from uuid import uuid4

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db.models import Sum
from numpy.typing import ArrayLike, NDArray

from labeler.models.projects import Project
from labeler.models.vectors import Encoding, VectorChunk

FORMAT = 1

Vectors = tuple[NDArray[np.int64], NDArray[np.float16]]  # Image ids, and a row for each.


def active_encoding(project: Project) -> Encoding | None:
    return project.encodings.filter(active=True).first()


def embedded_count(project: Project) -> int:
    chunks = VectorChunk.objects.filter(encoding__project=project, encoding__active=True)
    return int(chunks.aggregate(total=Sum("count", default=0))["total"])


def store(*, encoding: Encoding, image_ids: ArrayLike, vectors: ArrayLike) -> None:
    ids = np.asarray(image_ids, np.int64)
    np.savez(buffer := BytesIO(), format=FORMAT, ids=ids, vectors=np.asarray(vectors, np.float16))
    name = default_storage.save(f"vectors/{encoding.pk}/{uuid4().hex}.npz", ContentFile(buffer.getvalue()))
    encoding.chunks.create(file=name, count=len(ids))


def stream(encoding: Encoding) -> Iterator[Vectors]:
    for chunk in encoding.chunks.order_by("pk"):
        with default_storage.open(chunk.file) as file, np.load(file) as arrays:
            yield arrays["ids"], arrays["vectors"]


def load(encoding: Encoding, image_ids: ArrayLike | None = None) -> Vectors:
    """The vectors of those of these images (by default, all) that are embedded, in stored order."""
    ids, rows = [], []
    for chunk_ids, chunk_rows in stream(encoding):
        wanted = slice(None) if image_ids is None else np.isin(chunk_ids, image_ids)
        ids.append(chunk_ids[wanted])
        rows.append(chunk_rows[wanted])
    if not ids:
        return np.empty(0, np.int64), np.empty((0, 0), np.float16)
    return np.concatenate(ids), np.concatenate(rows)
