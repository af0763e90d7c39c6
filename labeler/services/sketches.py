"""A short code of each image's looks, so that a large project is ranked by likeness without reading its vectors."""

import threading
from functools import lru_cache, partial
from uuid import uuid4

import numpy as np
from django.core.files.storage import default_storage
from django.db import transaction
from numpy.typing import NDArray

from labeler.models.vectors import Encoding, Sketch
from labeler.services import jobs, stored_arrays, vectors
from labeler.services.id_arrays import Ids

FORMAT = 1
MOST_UNSKETCHED = 20_000  # Up to this many images, their vectors are read in about 0.2 s.
GROWTH = 1.01  # Making them reads every vector, so a watched folder must not ask after each frame.
LARGEST = 127
ROWS_AT_ONCE = 4_096  # As floats, so many stay in the processor's cache.

_reading = threading.Lock()


def are_needed(encoding: Encoding) -> bool:
    return vectors.count(encoding) > MOST_UNSKETCHED


def request_if_due(encoding: Encoding, *, growth: float = GROWTH) -> None:
    made = Sketch.objects.filter(encoding=encoding).first()
    if vectors.count(encoding) > max(MOST_UNSKETCHED, growth * made.count if made else 0):
        jobs.ensure(project=encoding.project, kind="sketch")


def codes_of(looks: NDArray[np.float32]) -> NDArray[np.int8]:
    """`looks` have unit length."""
    return np.asarray(np.rint(LARGEST * looks), np.int8)


def write(*, encoding: Encoding, image_ids: Ids, codes: NDArray[np.int8]) -> Sketch:
    """Store the file, outside any transaction. Nothing reads it until `publish`."""
    lengths = np.sqrt(np.einsum("ij,ij->i", codes, codes, dtype=np.int32)).clip(1).astype(np.float32)
    name = f"sketches/{encoding.project_id}/{uuid4().hex}.npz"
    stored_arrays.save(name, version=FORMAT, image_ids=image_ids, codes=codes, lengths=lengths)
    return Sketch(project=encoding.project, encoding=encoding, file=name, count=len(image_ids))


@transaction.atomic
def publish(*, sketch: Sketch) -> None:
    for old in Sketch.objects.filter(project=sketch.project):
        transaction.on_commit(partial(default_storage.delete, old.file))
        old.delete()
    sketch.save()


def cosines_to(encoding: Encoding, image_id: int) -> tuple[Ids, NDArray[np.float32]] | None:
    """Every sketched image, and its cosine with this one. None if this one has no sketch yet."""
    if (sketch := Sketch.objects.filter(encoding=encoding).first()) is None:
        return None
    try:
        with _reading:  # Requests that come together share one copy.
            ids, codes, lengths = _load(sketch.file)
    except FileNotFoundError:
        sketch.delete()
        return None
    for row in np.flatnonzero(ids == image_id):
        query, cosines = codes[row] / lengths[row], np.empty(len(ids), np.float32)
        for start in range(0, len(ids), ROWS_AT_ONCE):
            cosines[start : start + ROWS_AT_ONCE] = codes[start : start + ROWS_AT_ONCE].astype(np.float32) @ query
        return ids, np.divide(cosines, lengths, out=cosines).clip(-1, 1, out=cosines)
    return None


@lru_cache(maxsize=1)
def _load(name: str) -> tuple[Ids, NDArray[np.int8], NDArray[np.float32]]:
    arrays = stored_arrays.load(name, version=FORMAT)
    return arrays["image_ids"], arrays["codes"], arrays["lengths"]
