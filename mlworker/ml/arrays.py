"""Array types and small helpers that the suggestion methods share."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Ints = NDArray[np.intp]
Mask = NDArray[np.bool_]


def unit_rows(rows: Floats) -> Floats:
    lengths = np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return np.asarray(rows / np.maximum(lengths, 1e-12), dtype=np.float32)


def margin_of(logits: Floats, classes: Ints) -> Floats:
    """How far each row's class leads its best rival; negative where it trails."""
    rows = np.arange(len(logits))
    rivals = logits.copy()
    rivals[rows, classes] = -np.inf
    return np.asarray(logits[rows, classes] - rivals.max(axis=1), dtype=np.float32)
