"""Quantised embeddings: each image's PCA features as int8, so that a search by similarity need not read the vectors.

A small project's are computed when a search needs them. A large project's are stored by the `sketch` job.
"""

import os
import threading
import weakref
from collections.abc import Iterable
from functools import lru_cache
from tempfile import TemporaryFile
from typing import Any
from uuid import uuid4

import numpy as np
from django.conf import settings
from django.db import transaction
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from labeler.models import Encoding, Sketch
from labeler.services.common import stored_arrays
from labeler.services.common.id_arrays import Ids
from labeler.services.embedding import vectors
from labeler.services.jobs import jobs

FORMAT = 1
MAX_ON_DEMAND = 20_000  # Images. A search can wait while this many vectors are read.
GROWTH = 1.01  # The job reads every vector, so a watched folder must not start it after each frame.
INT8_MAX = 127
ROWS_AT_ONCE = 4_096  # As floats, so many stay in the processor's cache.

_loading = threading.Lock()  # Requests that come together share one index, and the memory that making it takes.


class Index:
    """The codes wait in a nameless file, so that the web process does not hold them in memory."""

    def __init__(self, image_ids: Ids, codes: NDArray[np.int8], lengths: NDArray[np.float32]) -> None:
        self.image_ids, self._lengths, self._width = image_ids, lengths, codes.shape[1]
        self._file = TemporaryFile(dir=settings.DATA_DIR)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._file.write(codes.data)
        self._file.flush()

    def cosines_to(self, image_id: int) -> NDArray[np.float32]:
        """In the order of `image_ids`, which must include this image."""
        row = int(np.argmax(self.image_ids == image_id))
        query, cosines = self._codes(row, 1)[0] / self._lengths[row], np.empty_like(self._lengths)
        for start in range(0, len(cosines), ROWS_AT_ONCE):
            cosines[start : start + ROWS_AT_ONCE] = self._codes(start, ROWS_AT_ONCE) @ query
        cosines /= self._lengths
        return cosines.clip(-1, 1, out=cosines)

    def _codes(self, first: int, count: int) -> NDArray[np.float32]:
        data = os.pread(self._file.fileno(), count * self._width, first * self._width)
        return np.frombuffer(data, np.int8).reshape(-1, self._width).astype(np.float32)


def index_of(encoding: Encoding) -> Index | None:
    """A large project's index lacks the images that came after its last job, and is None before the first."""
    if vectors.count(encoding) <= MAX_ON_DEMAND:
        with _loading:
            return _computed_index(encoding, newest_file=encoding.chunks.values_list("file").last())
    request_if_due(encoding, growth=1)
    if (sketch := Sketch.objects.filter(encoding=encoding).first()) is None:
        return None
    try:
        with _loading:
            return _stored_index(sketch.file)
    except FileNotFoundError:
        sketch.delete()
        return None


def request_if_due(encoding: Encoding, *, growth: float = GROWTH) -> None:
    stored = Sketch.objects.filter(encoding=encoding).first()
    if vectors.count(encoding) > max(MAX_ON_DEMAND, growth * stored.count if stored else 0):
        jobs.ensure(project=encoding.project, kind="sketch")


def write(*, encoding: Encoding, chunks: Iterable[vectors.PcaFeatures]) -> Sketch:
    """Store the file, outside any transaction. Nothing reads it until `publish`."""
    name, arrays = f"sketches/{encoding.project_id}/{uuid4().hex}.npz", _quantise(chunks)
    stored_arrays.save(name, version=FORMAT, **arrays)
    return Sketch(project=encoding.project, encoding=encoding, file=name, count=len(arrays["image_ids"]))


@transaction.atomic
def publish(*, sketch: Sketch) -> None:
    for old in Sketch.objects.filter(project=sketch.project):
        stored_arrays.delete_on_commit([old.file])
        old.delete()
    sketch.save()


def _quantise(chunks: Iterable[vectors.PcaFeatures]) -> dict[str, NDArray[Any]]:
    parts = [(ids, np.rint(INT8_MAX * features).astype(np.int8)) for ids, features in chunks]
    image_ids, codes = map(np.concatenate, zip(*parts, strict=True))
    lengths = np.sqrt(np.einsum("ij,ij->i", codes, codes, dtype=np.int32)).clip(1).astype(np.float32)
    return {"image_ids": image_ids, "codes": codes, "lengths": lengths}


@lru_cache(maxsize=4)
def _computed_index(encoding: Encoding, *, newest_file: tuple[str] | None) -> Index:
    """Remembered until more images are embedded, which changes `newest_file`."""
    with threadpool_limits(1, user_api="blas"):  # On a busy machine, more threads only wait for one another.
        return Index(**_quantise(map(vectors.fit_pca(encoding), vectors.stream(encoding))))


@lru_cache(maxsize=1)
def _stored_index(file: str) -> Index:
    return Index(**stored_arrays.load(file, version=FORMAT))
