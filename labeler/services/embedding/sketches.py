"""A short code of each image's looks, so that a large project is ranked by likeness without reading its vectors."""

import os
import threading
import weakref
from functools import lru_cache, partial
from tempfile import TemporaryFile
from uuid import uuid4

import numpy as np
from django.conf import settings
from django.core.files.storage import default_storage
from django.db import transaction
from numpy.typing import NDArray

from labeler.models.vectors import Encoding, Sketch
from labeler.services.common import stored_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.embedding import vectors
from labeler.services.jobs import jobs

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
            copy = _local_copy(sketch.file)
    except FileNotFoundError:
        sketch.delete()
        return None
    for row in np.flatnonzero(copy.image_ids == image_id).tolist():
        query, cosines = copy.codes(row, 1)[0] / copy.lengths[row], np.empty_like(copy.lengths)
        for start in range(0, len(cosines), ROWS_AT_ONCE):
            cosines[start : start + ROWS_AT_ONCE] = copy.codes(start, ROWS_AT_ONCE) @ query
        return copy.image_ids, np.divide(cosines, copy.lengths, out=cosines).clip(-1, 1, out=cosines)
    return None


class _LocalCopy:
    """The codes wait in a nameless file, so that the web process does not hold them in memory."""

    def __init__(self, name: str) -> None:
        arrays = stored_arrays.load(name, version=FORMAT)
        self.image_ids, self.lengths, self._width = arrays["image_ids"], arrays["lengths"], arrays["codes"].shape[1]
        self._file = TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(arrays["codes"].data)
        self._file.flush()

    def codes(self, first: int, count: int) -> NDArray[np.float32]:
        data = os.pread(self._file.fileno(), count * self._width, first * self._width)
        return np.frombuffer(data, np.int8).reshape(-1, self._width).astype(np.float32)


_local_copy = lru_cache(maxsize=1)(_LocalCopy)
