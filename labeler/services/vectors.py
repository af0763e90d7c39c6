"""The stored vectors of a project's images."""

from collections.abc import Iterator
from io import BytesIO
from uuid import uuid4

import numpy as np
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage
from django.db import transaction
from django.db.models import Sum
from numpy.typing import ArrayLike, NDArray

from labeler.errors import Refusal
from labeler.models.projects import Project
from labeler.models.vectors import Encoding, VectorChunk

FORMAT = 1
CHUNK_ROWS = 512  # A chunk grows to this size, so that images which arrive one by one do not make a file each.
ID = np.dtype("<i8")
VALUE = np.dtype("<f2")

Vectors = tuple[NDArray[np.int64], NDArray[np.float16]]  # Image ids, and a row for each.


def active_encoding(project: Project) -> Encoding | None:
    return project.encodings.filter(active=True).first()


def embedded_count(project: Project) -> int:
    chunks = VectorChunk.objects.filter(encoding__project=project, encoding__active=True)
    return int(chunks.aggregate(total=Sum("count", default=0))["total"])


def count(encoding: Encoding) -> int:
    return int(encoding.chunks.aggregate(total=Sum("count", default=0))["total"])


def embedded_ids(encoding: Encoding) -> NDArray[np.int64]:
    """In stored order. It reads no file."""
    return np.frombuffer(b"".join(encoding.chunks.order_by("pk").values_list("packed_ids", flat=True)), ID)


@transaction.atomic
def store(*, encoding: Encoding, image_ids: ArrayLike, vectors: ArrayLike) -> None:
    """Add the vectors of images that have none. An encoding must have one writer at a time."""
    ids, rows = np.asarray(image_ids, ID), np.asarray(vectors, VALUE)
    chunk = encoding.chunks.order_by("pk").last()
    if chunk and chunk.count + len(ids) <= CHUNK_ROWS:
        # The longer file begins as the old one did, so a reader or a rollback meanwhile comes to no harm.
        ids, rows = np.concatenate([_ids(chunk), ids]), np.concatenate([_read(chunk), rows])
    else:
        chunk = VectorChunk(encoding=encoding, file=f"vectors/{encoding.pk}/{uuid4().hex}.npy", format=FORMAT)
    np.save(buffer := BytesIO(), np.ascontiguousarray(rows))
    chunk.file = default_storage.save(chunk.file, ContentFile(buffer.getvalue()))
    chunk.count, chunk.packed_ids = len(ids), ids.tobytes()
    chunk.save()


def stream(encoding: Encoding) -> Iterator[Vectors]:
    for chunk in encoding.chunks.order_by("pk"):
        yield _ids(chunk), _read(chunk)


def load(encoding: Encoding, image_ids: ArrayLike | None = None) -> Vectors:
    """The vectors of those of these images (by default, all) that are embedded, in stored order."""
    chunks = list(encoding.chunks.order_by("pk"))
    ids = np.frombuffer(b"".join(chunk.packed_ids for chunk in chunks), ID)
    wanted = np.ones(len(ids), bool) if image_ids is None else np.isin(ids, np.asarray(image_ids, ID))
    masks = np.split(wanted, np.cumsum([chunk.count for chunk in chunks], dtype=int))
    rows = [_read(chunk, np.flatnonzero(mask)) for chunk, mask in zip(chunks, masks, strict=False) if mask.any()]
    return ids[wanted], np.concatenate(rows) if rows else np.empty((0, 0), np.float16)


def _ids(chunk: VectorChunk) -> NDArray[np.int64]:
    return np.frombuffer(chunk.packed_ids, ID)


def _read(chunk: VectorChunk, positions: NDArray[np.intp] | None = None) -> NDArray[np.float16]:
    """All of the chunk's rows, or those at `positions` without reading the rest."""
    if chunk.format != FORMAT:
        raise Refusal("These vectors were stored by another version of Plumbline. Run `embed --afresh`.")
    try:
        with default_storage.open(chunk.file) as file:
            np.lib.format.read_magic(file)
            (_, dimensions), _, _ = np.lib.format.read_array_header_1_0(file)
            start, row_bytes = file.tell(), dimensions * VALUE.itemsize
            spans = [(0, chunk.count)] if positions is None else [(row, 1) for row in positions.tolist()]
            data = bytearray()
            for first, length in spans:
                file.seek(start + first * row_bytes)
                data += file.read(length * row_bytes)
        return np.frombuffer(data, VALUE).reshape(sum(length for _, length in spans), dimensions)
    except (FileNotFoundError, ValueError) as error:
        raise Refusal(f"The stored vectors in {chunk.file} are missing or damaged. Run `embed --afresh`.") from error
