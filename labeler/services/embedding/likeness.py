"""A project's images, ranked by how much they look like one of them."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from labeler.models.projects import Project
from labeler.models.vectors import Encoding
from labeler.services.embedding import sketches, vectors
from station.errors import Refusal

SAMPLE = 500  # Images are embedded in shuffled order, so the first ones stand for all.
NOT_EMBEDDED = "That image is not embedded yet, so there is nothing to compare."
NOT_SKETCHED = "The newest images are being prepared for this. Try again in a minute."


class Ranking(NamedTuple):
    image_ids: NDArray[np.int64]
    cosines: NDArray[np.float32]


def ranking(project: Project, image_id: int) -> Ranking:
    if not project.images.filter(pk=image_id).exists():
        raise Refusal(f"This project has no image {image_id}.")
    encoding = vectors.active_encoding(project)
    if encoding is None:
        raise Refusal(NOT_EMBEDDED)
    if sketches.are_needed(encoding):
        sketches.request_if_due(encoding, growth=1)
        if (found := sketches.cosines_to(encoding, image_id)) is None:
            raise Refusal(NOT_SKETCHED if image_id in vectors.embedded_ids(encoding) else NOT_EMBEDDED)
        return Ranking(*found)
    return _rank(encoding, image_id, newest_chunk=encoding.chunks.values_list("file", "count").last())


@lru_cache(maxsize=4)
def _rank(encoding: Encoding, image_id: int, *, newest_chunk: tuple[str, int] | None) -> Ranking:
    """Remembered for the pages that follow, until more images are embedded."""
    _, wanted = vectors.load(encoding, [image_id])
    if not len(wanted):
        raise Refusal(NOT_EMBEDDED)
    mean, scale = _feature_scales(encoding)
    query = (wanted[0] - mean) * scale
    query /= max(np.linalg.norm(query), 1e-12)
    ids, cosines = [], []
    for chunk_ids, chunk in vectors.stream(encoding):
        rows = chunk.astype(np.float32)
        rows -= mean
        rows *= scale
        ids.append(chunk_ids)
        cosines.append(rows @ query / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12))
    return Ranking(np.concatenate(ids), np.concatenate(cosines))


def _feature_scales(encoding: Encoding) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """Frames of one camera all have a raw cosine near 1. Standardised, they are compared by how they differ."""
    chunks = []
    for _, chunk in vectors.stream(encoding):
        chunks.append(chunk.astype(np.float32))
        if sum(map(len, chunks)) >= SAMPLE:
            break
    sample = np.concatenate(chunks)
    deviation = sample.std(axis=0)
    return sample.mean(axis=0), 1 / (deviation + (0.05 * deviation.mean() or 1))
